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

	// After names the siblings that must have ended, however, before Start is called.
	After []string
	// AnyOf also holds the node back until one of these siblings succeeds, or all end.
	AnyOf []string
	// WhileDraining lets the node start in a group that starts nothing new.
	WhileDraining bool
	// Cleanup lets it start after a graceful stop too, and run in full, as a part of Finally does. So it
	// does after a cancel or a timeout, if a sibling in After had begun, for as long as the group's FinallyTimeout.
	Cleanup bool

	// Timeout bounds each attempt from its Start. Zero is no limit.
	Timeout time.Duration
	// Start gives the body of one attempt.
	Start func(siblings Scope, before Tries) Body
	// Review, if set, judges each attempt that succeeded or failed.
	Review func(last Outcome, before Tries) Review
}

// Tries counts the attempts that a node has behind it.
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

// Body is what an attempt does: an Outcome, Ask, Gate, Child or Group, perhaps inside a Hold or Reusable.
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
	// After is set to ask again about something that tasks may change, and stands for the work done by then.
	After string `json:"after,omitempty"`
}

func (q Request) String() string { return fmt.Sprintf("%s %.253q", q.Kind, q.Name) }

// Lookup waits for facts. A question is answered once a run, and a refusal fails the node.
type Lookup struct {
	Requests []Request
	// Then takes the answers in the order of Questions. In a preview, nil is a definition that is not at hand.
	Then func(answers [][]byte) Body
}

// Gate waits with no pod and no slot: for a person if Approval is set, else for a time.
type Gate struct {
	For      time.Duration
	Until    time.Time
	Approval *Approval
}

// Approval says who may open a Gate. With no users and no groups, anyone may.
type Approval struct {
	Message string
	Users   []string
	Groups  []string
}

// Object is a Kubernetes object to create.
type Object interface{ GetName() string }

// Child is an object that runs, and holds a slot while it does.
type Child struct {
	// Kind is empty for a child of an earlier release's plan, of which only the name is known.
	Kind string
	// Name, if set, names the child, unless it gives nothing. serial counts the node's earlier launches
	// over the whole run, and digest, in hex, is shared with no other launch.
	Name func(serial int, digest string) string
	// Timeout counts from the launch, for kinds that may not enforce their own.
	Timeout time.Duration
	Needs   []Need
	Build   func(Attempt) (Object, error)
	// Fallback, if set, builds another form of the child, for a cluster that refuses the first.
	Fallback func(Attempt) (Object, error)
	// OnTaskCompleted, if set, sees the child's own tasks while it runs, and may stop the group that the node is in.
	OnTaskCompleted func(tasks []Task) Stop
	// Target, if set, has the child run somewhere else.
	Target Target
}

// Target is another cluster: the one with a Name, or any Among a set, chosen at each launch.
type Target struct {
	Cluster   string `json:"name,omitempty"`
	Placement string `json:"among,omitempty"`
}

// Task is one of a child's own tasks that has ended. It is Skipped only if its own condition was false.
type Task struct {
	Name string
	// State is empty where the child has ended, and it is known only that the task began.
	State State
}

// Attempt tells a Child who it is.
type Attempt struct {
	Name   string
	Path   string
	Number int
	// Cluster is where it runs, if not here.
	Cluster string
	// Digests are those of the node's Description.
	Digests map[string]string
}

// Group is nested nodes or, if Item is set, a loop that expands as it goes.
type Group struct {
	// Origin names the definition that the group comes from, if one has a name. By it a preview knows recursion.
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
	// Finish gives the group's outcome once every part has ended.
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
	// Parts is nil unless the node became a Group.
	Parts Scope
}
