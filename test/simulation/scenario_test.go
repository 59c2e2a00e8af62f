package simulation

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// scenario is all that decides a simulation. The zero value of each field is its simplest, which is what shrinking aims for.
type scenario struct {
	// Seed decides the latencies.
	Seed uint64 `json:"seed" shrink:"never"`
	// Prunes has Weft keep no succeeded child.
	Prunes bool `json:"prunes,omitempty"`
	// Pruner has another controller delete each child as it finishes.
	Pruner bool `json:"pruner,omitempty"`
	// Skew is how far the API server's clock is ahead of all others.
	Skew millis `json:"skew,omitempty"`
	// Quota bounds the unfinished children of each resource, or with QuotaCountsFinished all of them.
	Quota               int  `json:"quota,omitempty"`
	QuotaCountsFinished bool `json:"quotaCountsFinished,omitempty"`
	// KeepsPods is Tekton's keep-pod-on-cancel.
	KeepsPods bool `json:"keepsPods,omitempty"`
	// IgnoresDeadlines has the node disregard activeDeadlineSeconds, as a virtual one may.
	IgnoresDeadlines bool `json:"ignoresDeadlines,omitempty"`
	// SpareSlots is added to each Semaphore's limit of one.
	SpareSlots int `json:"spareSlots,omitempty"`
	// DefinedAt is when the Semaphores are created.
	DefinedAt millis   `json:"definedAt,omitempty"`
	Runs      []*run   `json:"runs"`
	Faults    []*fault `json:"faults,omitempty"`
}

func (s *scenario) anyTask(match func(*task) bool) bool {
	return slices.ContainsFunc(s.Runs, func(r *run) bool { return r.Graph.has(match) })
}

type millis int

func (m millis) duration() time.Duration { return time.Duration(m) * time.Millisecond }

// The kinds of run beside Graph.
const (
	// kindLoop runs the graph's first task, which is a loop.
	kindLoop = "PipelineLoop"
	// kindKFP runs the graph's tasks as a DAG.
	kindKFP = "KFPPipeline"
)

type run struct {
	Kind        string `json:"kind,omitempty" shrink:"never"`
	At          millis `json:"at,omitempty"`
	Graph       *graph `json:"graph" shrink:"inside"`
	ByReference bool   `json:"byReference,omitempty"`
	Retries     int    `json:"retries,omitempty"`
	Timeout     millis `json:"timeout,omitempty" shrink:"whole"`
	// MemberOf gives the run a parent PipelineRun, among whose "tasks" or "finally" it is.
	MemberOf string `json:"memberOf,omitempty"`
	// Concurrency is the strategy of a key that all runs share.
	Concurrency string `json:"concurrency,omitempty"`
	// Resume is "from" the first run, or by a "key" that all runs share.
	Resume string `json:"resume,omitempty"`
	// Padding lengthens the source, so that a batch straddles two segments of the journal.
	Padding int `json:"padding,omitempty"`
}

type graph struct {
	Tasks          []*task `json:"tasks,omitempty"`
	Finally        []*task `json:"finally,omitempty"`
	Parallelism    int     `json:"parallelism,omitempty"`
	Workers        int     `json:"workers,omitempty"`
	OnFailure      string  `json:"onFailure,omitempty"`
	Timeout        millis  `json:"timeout,omitempty" shrink:"whole"`
	FinallyTimeout millis  `json:"finallyTimeout,omitempty" shrink:"whole"`
}

// The bodies of a task, beside an embedded Task and an embedded Graph.
const (
	bodyTaskRef   = "taskRef"
	bodyPipeline  = "pipelineSpec"
	bodyCustom    = "custom"
	bodyWait      = "wait"
	bodyApproval  = "approval"
	bodyGraphRef  = "graphRef"
	bodyGraphFrom = "graphFrom"
)

// The ways in which a child fails, beside an exit code.
const (
	byMemory   = "memory"
	byEviction = "eviction"
	byTimeout  = "timeout"
	byRefusal  = "refusal"
	// After these two, Tekton ends the TaskRun and leaves its pod live.
	byNoSecret    = "missing secret"
	byMemoryEarly = "memory, before the last step"
	// Only a timeout ends these two: a pod that is never scheduled, and a status that Tekton cannot store.
	byNoNode     = "no node"
	byLostStatus = "lost status"
)

type task struct {
	Name  string `json:"name" shrink:"never"`
	Body  string `json:"body,omitempty"`
	Graph *graph `json:"graph,omitempty"`
	// Cluster is where a TaskRun is sent.
	Cluster string `json:"cluster,omitempty"`

	After []string `json:"after,omitempty"`
	Join  string   `json:"join,omitempty"`
	// Reads names a task whose result this one takes.
	Reads string `json:"reads,omitempty"`
	// When is "true", "false" or "cel".
	When string `json:"when,omitempty"`

	// Items makes a loop, over a range unless Over is "items", "cel" or "matrix".
	Items       int    `json:"items,omitempty"`
	Over        string `json:"over,omitempty"`
	Parallelism int    `json:"parallelism,omitempty"`
	Tolerate    int    `json:"tolerate,omitempty"`
	StopWhen    bool   `json:"stopWhen,omitempty"`

	Retries      int      `json:"retries,omitempty"`
	Backoff      millis   `json:"backoff,omitempty"`
	RetryWhen    bool     `json:"retryWhen,omitempty"`
	Repeats      bool     `json:"repeats,omitempty"`
	Timeout      millis   `json:"timeout,omitempty" shrink:"whole"`
	IgnoresError bool     `json:"ignoresError,omitempty"`
	Locks        []string `json:"locks,omitempty"`
	Cached       bool     `json:"cached,omitempty"`
	NeverReused  bool     `json:"neverReused,omitempty"`
	Workspace    bool     `json:"workspace,omitempty"`

	// HandsOver has its result come over the link.
	HandsOver bool `json:"handsOver,omitempty"`

	// Pends is how long its pod waits for a node.
	Pends millis `json:"pends,omitempty"`
	// Takes is how long its work lasts. Its first Fails launches fail: in a loop, those of the even items.
	Takes   millis `json:"takes,omitempty"`
	Fails   int    `json:"fails,omitempty"`
	FailsBy string `json:"failsBy,omitempty"`
}

// timeout returns a timeout for a task that may hang. It is far longer than the task takes when it does not.
func (t *task) timeout() millis {
	if t.hasPod() && (t.FailsBy == byNoNode || t.FailsBy == byLostStatus) {
		return cmp.Or(t.Timeout, 30_000)
	}
	return t.Timeout
}

func (t *task) hasPod() bool {
	return t.makesTaskRun() && t.Cluster == "" || t.Graph == nil && t.Body == bodyPipeline
}

func (t *task) handsOver() bool {
	return t.HandsOver && t.makesTaskRun() && t.Cluster == ""
}

func (t *task) isGate() bool { return t.Graph == nil && (t.Body == bodyWait || t.Body == bodyApproval) }

func (t *task) makesTaskRun() bool { return t.Graph == nil && (t.Body == "" || t.Body == bodyTaskRef) }

func (g *graph) named(name string) (found *task, final bool) {
	for i, t := range slices.Concat(g.Tasks, g.Finally) {
		if t.Name == name {
			return t, i >= len(g.Tasks)
		}
	}
	return nil, false
}

// after leaves out the tasks that shrinking has removed, as producer does.
func (g *graph) after(t *task) []string {
	return slices.DeleteFunc(slices.Clone(t.After), func(name string) bool {
		other, _ := g.named(name)
		return other == nil
	})
}

func (g *graph) producer(t *task) *task {
	if other, _ := g.named(t.Reads); other != nil && other.makesTaskRun() && !other.IgnoresError {
		return other
	}
	return nil
}

// walk visits the graph and those nested in it.
func (g *graph) walk(visit func(*graph)) {
	visit(g)
	for _, t := range slices.Concat(g.Tasks, g.Finally) {
		if t.Graph != nil {
			t.Graph.walk(visit)
		}
	}
}

// has reports whether a task at any depth matches.
func (g *graph) has(match func(*task) bool) (found bool) {
	g.walk(func(g *graph) {
		found = found || slices.ContainsFunc(g.Tasks, match) || slices.ContainsFunc(g.Finally, match)
	})
	return found
}

// level is one node on the way from a run's root to a child.
type level struct {
	id string
	// task is nil for the root, and siblings for an iteration too.
	task     *task
	siblings *graph
	final    bool
	// inner is the graph that the node runs, if it runs one.
	inner *graph
}

func (l level) isLoop() bool { return l.siblings != nil && l.task.Items > 0 }

// levels follows an id such as load[#2]/step through the run's definition.
func (r *run) levels(id string) []level {
	levels, at := []level{{inner: r.Graph}}, ""
	if r.Kind == kindLoop {
		levels = []level{{task: r.Graph.Tasks[0], siblings: r.Graph}, {id: id, task: r.Graph.Tasks[0]}}
	}
	if id == "" {
		return levels[:1]
	}
	if r.Kind == kindLoop {
		return levels
	}
	for step := range strings.SplitSeq(id, "/") {
		name, _, iteration := strings.Cut(step, "[")
		next := level{id: at + name, siblings: levels[len(levels)-1].inner}
		next.task, next.final = next.siblings.named(name)
		if iteration {
			levels, next = append(levels, next), level{id: at + step, task: next.task}
		}
		if !next.isLoop() {
			next.inner = next.task.Graph
		}
		levels, at = append(levels, next), at+step+"/"
	}
	return levels
}

// within reports whether a node is the other, or beneath it.
func within(id, other string) bool {
	rest, found := strings.CutPrefix(id, other)
	return found && (other == "" || rest == "" || rest[0] == '/' || rest[0] == '[')
}

func partOf(group, name string) string { return strings.TrimPrefix(group+"/"+name, "/") }
