package cli

import (
	"time"

	"weft.dev/weft/internal/core/plan"
)

// These are what -o json and -o yaml print. Scripts depend on them: add fields, and never rename or remove one.

type listOutput struct {
	Runs []runOutput `json:"runs"`
}

type describeOutput struct {
	Run  runOutput  `json:"run"`
	Node nodeOutput `json:"node"`
}

type whyOutput struct {
	Node   nodeOutput   `json:"node"`
	Causes []nodeOutput `json:"causes"`
}

type forecastOutput struct {
	Nodes []forecastNodeOutput `json:"nodes"`
}

// forecastNodeOutput is what a resume would do with one node.
type forecastNodeOutput struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Why    string `json:"why"`
}

type locksOutput struct {
	Locks []lockOutput `json:"locks"`
}

// lockOutput is a Semaphore, with its holders and its queue.
type lockOutput struct {
	Name           string         `json:"name"`
	ConcurrencyKey string         `json:"concurrencyKey,omitempty"`
	Limit          int            `json:"limit"`
	Holders        []ticketOutput `json:"holders"`
	Queue          []ticketOutput `json:"queue"`
}

// ticketOutput is a node that holds a lock or waits for it.
type ticketOutput struct {
	Run   string    `json:"run"`
	Path  string    `json:"path"`
	Since time.Time `json:"since"`
}

type cacheOutput struct {
	Entries []cacheEntryOutput `json:"entries"`
}

// cacheEntryOutput is a cached success.
type cacheEntryOutput struct {
	Name    string    `json:"name"`
	Subject string    `json:"subject"`
	Run     string    `json:"run"`
	Stored  time.Time `json:"stored"`
	Expires time.Time `json:"expires"`
	// Unusable says why it gives no hit, if it gives none.
	Unusable string `json:"unusable,omitempty"`
}

// runOutput is a CustomRun.
type runOutput struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Kind       string `json:"kind"`
	Definition string `json:"definition,omitempty"`
	stateOutput
	Counts countsOutput `json:"counts"`
}

// nodeOutput is a node of a run.
type nodeOutput struct {
	Path string `json:"path"`
	stateOutput
	Cluster    string                `json:"cluster,omitempty"`
	WaitingFor string                `json:"waitingFor,omitempty"`
	ReusedFrom string                `json:"reusedFrom,omitempty"`
	Trusted    []string              `json:"trusted,omitempty"`
	NotReused  string                `json:"notReused,omitempty"`
	Results    map[string]plan.Value `json:"results,omitempty"`
	Attempts   []attemptOutput       `json:"attempts,omitempty"`
	Counts     *countsOutput         `json:"counts,omitempty"`
	Parts      []nodeOutput          `json:"parts,omitempty"`
	// Tasks are those of the node's PipelineRun. They are no Parts, which add up to Counts.
	Tasks       []nodeOutput `json:"tasks,omitempty"`
	TasksUnread string       `json:"tasksUnread,omitempty"`
}

// attemptOutput is one attempt of a node.
type attemptOutput struct {
	stateOutput
	Queued   time.Time `json:"queued"`
	Kind     string    `json:"kind,omitempty"`
	Name     string    `json:"name,omitempty"`
	Cluster  string    `json:"cluster,omitempty"`
	ExitCode int       `json:"exitCode,omitempty"`
}

// stateOutput is the state of a run, a node or an attempt.
type stateOutput struct {
	State   string    `json:"state"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

// countsOutput counts the nodes of a run or a group by state.
type countsOutput struct {
	Total     int `json:"total"`
	Running   int `json:"running"`
	Pending   int `json:"pending,omitempty"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	Cancelled int `json:"cancelled"`
}

// printRuns prints the output of list.
func (p *printer) printRuns(f *format, runs []runOutput) error {
	return p.encode(f, listOutput{Runs: runs})
}

// printDescription prints the output of describe.
func (p *printer) printDescription(f *format, run runOutput, node nodeOutput) error {
	return p.encode(f, describeOutput{Run: run, Node: node})
}

// printCauses prints the output of why.
func (p *printer) printCauses(f *format, node nodeOutput, causes []nodeOutput) error {
	return p.encode(f, whyOutput{Node: node, Causes: causes})
}

// printForecastNodes prints the output of retry --dry-run.
func (p *printer) printForecastNodes(f *format, nodes []forecastNodeOutput) error {
	return p.encode(f, forecastOutput{Nodes: nodes})
}

// printLocks prints the output of locks.
func (p *printer) printLocks(f *format, locks []lockOutput) error {
	return p.encode(f, locksOutput{Locks: locks})
}

// printCacheEntries prints the output of cache list.
func (p *printer) printCacheEntries(f *format, entries []cacheEntryOutput) error {
	return p.encode(f, cacheOutput{Entries: entries})
}

// printResults prints the output of results.
func (p *printer) printResults(f *format, results map[string]plan.Value) error {
	return p.encode(f, results)
}

// printResult prints the output of results --name.
func (p *printer) printResult(f *format, value plan.Value) error { return p.encode(f, value) }

// printObject prints an unstructured Kubernetes object.
func (p *printer) printObject(f *format, object map[string]any) error { return p.encode(f, object) }
