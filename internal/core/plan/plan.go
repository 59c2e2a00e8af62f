// Package plan is the model that every kind compiles to and the engine runs.
//
// A plan is never stored. A restart compiles it again and replays the journal
// over it, so every function in a plan must depend on its arguments alone.
package plan

import (
	"fmt"
	"time"
)

// Node is one unit of a run. The run itself is the root Node.
type Node struct {
	// Name is unique among siblings. A loop's iterations have a Key and an Item instead.
	Name string
	Key  string
	Item Value
	// About says in a few words what the node does. Only a preview needs it.
	About string

	// After names the siblings that must have ended, in any state, before Start is called.
	After []string
	// AnyOf makes the node also wait until one of these siblings succeeds, or all of them end.
	AnyOf []string
	// WhileDraining lets the node start even though its group is draining, unless the stop is graceful.
	WhileDraining bool
	// Cleanup lets the node start after a graceful stop, and run to its end, like a part of Finally. It also starts after
	// a cancel or a timeout if a sibling in After had started. The group's FinallyTimeout then limits it.
	Cleanup bool
	// Service lets the siblings that depend on the node start once its child is ready. It is stopped when they have ended.
	Service bool
	// Uninterruptible lets the node, once it has started, run to its end under a Stop that Spares it.
	Uninterruptible bool

	// Timeout bounds each attempt from its Start. Zero is no limit.
	Timeout time.Duration
	// Start returns the body of one attempt.
	Start func(siblings Scope, before Tries) Body
	// Review, if set, is called after each attempt that succeeded or failed, and decides whether there is another.
	Review func(last Outcome, before Tries) Review
	// Configure, if set, returns Timeout and Review for each attempt, where they depend on the siblings.
	Configure func(siblings Scope) (time.Duration, func(Outcome, Tries) Review)
}

// Tries counts a node's finished attempts.
type Tries struct {
	Total     int
	Succeeded int
	// Failed counts those since the last success.
	Failed int
	// Elapsed is the time since the first child was launched. It is set only for a Review.
	Elapsed time.Duration
}

// Review ends a node with Outcome, or has it start again after Wait. A group
// that starts again after a failure keeps the parts that succeeded.
type Review struct {
	Outcome Outcome
	Again   bool
	Wait    time.Duration
}

// Body is what an attempt does: an Outcome, Lookup, Gate, Child or Group, perhaps inside a WithLocks or a Reusable.
type Body interface{ body() }

func (Outcome) body() {}
func (Lookup) body()  {}
func (Gate) body()    {}
func (Child) body()   {}
func (Group) body()   {}

// Request is a look-up's request in the form that the journal stores. compile.Lookup makes one from a typed request.
type Request struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// After is a hash of the node's upstream work. It makes the request a new one for something that those tasks may have
	// changed, such as a ConfigMap.
	After string `json:"after,omitempty"`
}

func (q Request) String() string { return fmt.Sprintf("%s %.253q", q.Kind, q.Name) }

// Lookup waits for answers from the cluster. Each request is answered once in a run. If one cannot be answered, the node fails.
type Lookup struct {
	Requests []Request
	// Then takes the answers in the order of Requests. In a preview, an answer that is not available is nil.
	Then func(answers [][]byte) Body
}

// Gate waits with no pod and no slot: for a person if Approval is set, else for a time.
type Gate struct {
	For      time.Duration
	Until    time.Time
	Approval *Approval
}

// Object is a Kubernetes object to create.
type Object interface{ GetName() string }

// Child is an object that runs, such as a TaskRun. It takes one slot of each enclosing group while it does.
type Child struct {
	// Kind is empty for a child of an earlier release's plan, of which only the name is known.
	Kind string
	// Name, if set, returns the child's name, or "" for a generated one. serial counts the node's earlier launches over
	// the whole run. digest is a hex string that is unique to this launch.
	Name func(serial int, digest string) string
	// Timeout counts from the launch, for kinds that may not enforce their own. For a service, it ends once that is ready.
	Timeout time.Duration
	Needs   []Need
	Build   func(Attempt) (Object, error)
	// Fallback, if set, builds another form of the child, for a cluster that refuses the first.
	Fallback func(Attempt) (Object, error)
	// OnTaskCompleted, if set, sees the child's own tasks while it runs, and may stop the group that the node is in.
	OnTaskCompleted func(tasks []Task) Stop
	// Target, if set, runs the child on another cluster.
	Target Target
	Link   Link
	// Pool, if set, runs the child in a worker, and creates no object for it.
	Pool *Pool
}

// Pool is a set of workers, each of which runs one child after another.
type Pool struct {
	// Name is the path, without selectors, of the task that has it. It is empty for the run's own.
	Name string
	Size int
	// Split turns what the child's Build returns into a call and its worker.
	Split func(Object, Attempt) (Object, error)
}

// Link is what a child's agent exchanges with the controller while it runs. The zero value is nothing.
type Link struct {
	// Program is the agent's path in the steps that wait for the controller.
	Program string
	// Inputs, if set, returns what the child needs and is too large for its object. Any goroutine may call it.
	Inputs func() []byte
	// Results is set if the child may send results.
	Results bool
	// Timeout, if set, bounds the child's work apart from its waits for the controller. The child's own timeout is longer.
	Timeout time.Duration
}

// Target is another cluster: either the named Cluster, or one of a Placement's, chosen at each launch.
type Target struct {
	Cluster   string `json:"name,omitempty"`
	Placement string `json:"among,omitempty"`
}

// Task is one of a child's own tasks that has ended. It is Skipped only if its own condition was false.
type Task struct {
	Name string
	// State is empty if the child has ended, and it is only known that the task started.
	State State
}

// Attempt identifies the attempt for which a Child is built.
type Attempt struct {
	Name   string
	Path   string
	Number int
	// Cluster is where it runs, if not here.
	Cluster string
	// Digests are the image digests in the node's Description.
	Digests map[string]string
	// After is a hash of the node's upstream work, as in Facts.
	After string
}

// Group is nested nodes or, if Item is set, a loop that expands as it goes.
type Group struct {
	// Origin names the definition that the group comes from, if that has a name. A preview uses it to detect recursion.
	Origin string

	Nodes   []Node
	Finally []Node

	Count int
	Item  func(index int) Node

	// Window bounds a loop's open iterations, and Slots the live children at any depth. Zero is no limit.
	Window int
	Slots  int

	// Timeout and FinallyTimeout are separate clocks. Zero is no limit.
	Timeout        time.Duration
	FinallyTimeout time.Duration

	// Decide sees each part outside Finally as it ends, with the failures so far.
	Decide func(part Part, failed int) Stop
	// Finish returns the group's outcome once every part has ended.
	Finish func(parts Scope) Outcome
}

// Scope is a view of a group's parts: Nodes then Finally, or the iterations.
// It is valid only during the call that it is passed to.
type Scope interface {
	Len() int
	At(index int) Part
	Named(name string) Part
	Stop() Stop
}

// Part is a node as its siblings and its group see it. Its State is empty until it ends.
type Part struct {
	Outcome
	Name     string
	Key      string
	Item     Value
	Index    int
	Attempts int
	// Began and Ended are those of its last attempt, wherever that ran. They are zero if it had none.
	Began, Ended time.Time
	// Parts is nil unless the node became a Group.
	Parts Scope
}
