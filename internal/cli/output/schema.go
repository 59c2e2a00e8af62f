package output

import (
	"time"

	"weft.dev/weft/internal/run/outputs"

	"weft.dev/weft/internal/core/plan"
)

// These are what -o json and -o yaml print. Scripts depend on them: add fields, and never rename or remove one.

type listOutput struct {
	Runs []Run `json:"runs"`
}

type describeOutput struct {
	Run  Run  `json:"run"`
	Node Node `json:"node"`
}

type whyOutput struct {
	Node   Node   `json:"node"`
	Causes []Node `json:"causes"`
}

type forecastOutput struct {
	Nodes []ForecastNode `json:"nodes"`
}

// ForecastNode is what a resume would do with one node.
type ForecastNode struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Why    string `json:"why"`
}

type locksOutput struct {
	Locks []Lock `json:"locks"`
}

// Lock is a Semaphore, with its holders and its queue.
type Lock struct {
	Name           string   `json:"name"`
	ConcurrencyKey string   `json:"concurrencyKey,omitempty"`
	Limit          int      `json:"limit"`
	Holders        []Ticket `json:"holders"`
	Queue          []Ticket `json:"queue"`
}

// Ticket is a node that holds a lock or waits for it.
type Ticket struct {
	Run   string    `json:"run"`
	Path  string    `json:"path"`
	Since time.Time `json:"since"`
}

type cacheOutput struct {
	Entries []CacheEntry `json:"entries"`
}

// CacheEntry is a cached success.
type CacheEntry struct {
	Name    string    `json:"name"`
	Subject string    `json:"subject"`
	Run     string    `json:"run"`
	Stored  time.Time `json:"stored"`
	Expires time.Time `json:"expires"`
	// Unusable says why the entry can never be a hit. It is empty for a usable one.
	Unusable string `json:"unusable,omitempty"`
}

type artifactsOutput struct {
	Artifacts []Artifact `json:"artifacts"`
}

// Artifact is a file or a folder that a task wrote.
type Artifact = outputs.Artifact

// Run is a CustomRun.
type Run struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Kind       string `json:"kind"`
	Definition string `json:"definition,omitempty"`
	Status
	Counts Counts `json:"counts"`
}

// Node is a node of a run.
type Node struct {
	Path string `json:"path"`
	Status
	Cluster    string                `json:"cluster,omitempty"`
	WaitingFor string                `json:"waitingFor,omitempty"`
	ReusedFrom string                `json:"reusedFrom,omitempty"`
	Trusted    []string              `json:"trusted,omitempty"`
	NotReused  string                `json:"notReused,omitempty"`
	Results    map[string]plan.Value `json:"results,omitempty"`
	Attempts   []Attempt             `json:"attempts,omitempty"`
	Counts     *Counts               `json:"counts,omitempty"`
	Parts      []Node                `json:"parts,omitempty"`
	// Tasks are those of the node's PipelineRun. They are kept apart from Parts, which must add up to Counts.
	Tasks       []Node `json:"tasks,omitempty"`
	TasksUnread string `json:"tasksUnread,omitempty"`
}

// Attempt is one attempt of a node.
type Attempt struct {
	Status
	Queued  time.Time `json:"queued"`
	Kind    string    `json:"kind,omitempty"`
	Name    string    `json:"name,omitempty"`
	Cluster string    `json:"cluster,omitempty"`
	// Worker names the TaskRun that ran an attempt of the kind Call.
	Worker   string `json:"worker,omitempty"`
	ExitCode int    `json:"exitCode,omitempty"`
}

// Status is the state of a run, a node or an attempt.
type Status struct {
	State   string    `json:"state"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

// Counts counts the nodes of a run or a group by state.
type Counts struct {
	Total     int `json:"total"`
	Running   int `json:"running"`
	Pending   int `json:"pending,omitempty"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	Cancelled int `json:"cancelled"`
}

// Approval is a node that waits for a person.
type Approval struct {
	Namespace string `json:"namespace"`
	Run       string `json:"run"`
	Path      string `json:"path"`
	Approvers string `json:"approvers"`
	Message   string `json:"message,omitempty"`
}

type approvalsOutput struct {
	Approvals []Approval `json:"approvals"`
}

// Comparison has a row for each run or iteration.
type Comparison struct {
	Columns []string        `json:"columns"`
	Rows    []ComparisonRow `json:"rows"`
}

// ComparisonRow has params, results and metrics, by their columns.
type ComparisonRow struct {
	Namespace string            `json:"namespace"`
	Run       string            `json:"run"`
	Path      string            `json:"path,omitempty"`
	State     string            `json:"state"`
	Values    map[string]string `json:"values"`
}

// PrintApprovals prints the output of approvals.
func (p *Printer) PrintApprovals(f *Format, approvals []Approval) error {
	return p.encode(f, approvalsOutput{Approvals: approvals})
}

// PrintComparison prints the output of compare.
func (p *Printer) PrintComparison(f *Format, comparison Comparison) error {
	return p.encode(f, comparison)
}

// PrintRuns prints the output of list.
func (p *Printer) PrintRuns(f *Format, runs []Run) error {
	return p.encode(f, listOutput{Runs: runs})
}

// PrintDescription prints the output of describe.
func (p *Printer) PrintDescription(f *Format, run Run, node Node) error {
	return p.encode(f, describeOutput{Run: run, Node: node})
}

// PrintCauses prints the output of why.
func (p *Printer) PrintCauses(f *Format, node Node, causes []Node) error {
	return p.encode(f, whyOutput{Node: node, Causes: causes})
}

// PrintForecast prints the output of retry --dry-run.
func (p *Printer) PrintForecast(f *Format, nodes []ForecastNode) error {
	return p.encode(f, forecastOutput{Nodes: nodes})
}

// PrintLocks prints the output of locks.
func (p *Printer) PrintLocks(f *Format, locks []Lock) error {
	return p.encode(f, locksOutput{Locks: locks})
}

// PrintCacheEntries prints the output of cache list.
func (p *Printer) PrintCacheEntries(f *Format, entries []CacheEntry) error {
	return p.encode(f, cacheOutput{Entries: entries})
}

// PrintArtifacts prints the output of artifacts list.
func (p *Printer) PrintArtifacts(f *Format, artifacts []Artifact) error {
	return p.encode(f, artifactsOutput{Artifacts: artifacts})
}

// PrintResults prints the output of results.
func (p *Printer) PrintResults(f *Format, results map[string]plan.Value) error {
	return p.encode(f, results)
}

// PrintResult prints the output of results --name.
func (p *Printer) PrintResult(f *Format, value plan.Value) error { return p.encode(f, value) }

// PrintObject prints an unstructured Kubernetes object.
func (p *Printer) PrintObject(f *Format, object map[string]any) error { return p.encode(f, object) }
