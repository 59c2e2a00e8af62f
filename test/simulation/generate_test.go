package simulation

import (
	"math/rand/v2"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
)

type generator struct {
	*rand.Rand
	// racy allows the features whose outcome depends on timing, which leave no undisturbed run to compare with.
	racy bool
	// room is how many more tasks the run may have.
	room int
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// sometimes returns one of the choices once in n times, and otherwise zero.
func sometimes[T any](g *generator, n int, choices ...T) (chosen T) {
	if g.oneIn(n) {
		chosen = pick(g, choices...)
	}
	return chosen
}

// schedulesPerWorkload seeds in a row share their runs, and so the cost of the undisturbed run.
const schedulesPerWorkload = 4

func generate(seed uint64) *scenario {
	g := &generator{Rand: rand.New(rand.NewPCG(seed/schedulesPerWorkload, 1))}
	g.racy = g.oneIn(2)
	s := &scenario{Seed: seed, Prunes: g.oneIn(3), SpareSlots: sometimes(g, 4, 1), DefinedAt: sometimes[millis](g, 10, 3000)}
	s.Pruner, s.KeepsPods, s.IgnoresDeadlines = g.oneIn(3), g.oneIn(4), g.oneIn(8)
	s.Skew, s.Quota = sometimes[millis](g, 2, -300_000, -40_000, -3000, 3000, 40_000, 300_000), sometimes(g, 8, 1, 2)
	s.Runs = []*run{g.run()}
	if first := s.Runs[0]; first.Kind == "" && g.oneIn(4) {
		second := *first
		second.At = pick[millis](g, 0, 300, 2000, 8000)
		switch g.IntN(4) {
		case 0:
			second.Resume = "from"
		case 1:
			first.Concurrency = "queue"
			if g.racy {
				first.Concurrency, first.Resume = pick(g, "queue", "cancelOlder", "skipNew"), sometimes(g, 2, "key")
			}
			second.Concurrency, second.Resume = first.Concurrency, first.Resume
		default:
			if t := pick(g, first.Graph.Tasks...); t.Graph == nil {
				t.Locks = []string{"a"}
			}
		}
		s.Runs = append(s.Runs, &second)
	}
	s.QuotaCountsFinished = s.Quota > 0 && (s.Pruner || len(s.Runs) == 1) && g.oneIn(2)

	pooled := s.Runs[0].Kind == "" && g.oneIn(3)
	if pooled {
		s.Runs[0].Graph.Workers = 1 + g.IntN(3)
	}

	g.Rand = rand.New(rand.NewPCG(seed, 2))
	for range 1 + g.IntN(7) {
		s.Faults = append(s.Faults, g.faults(s.Runs)...)
	}
	if pooled && g.oneIn(2) {
		s.Faults = append(s.Faults, &fault{Does: pick(g, evictWorker, replaceWorker), On: "update journals", Nth: 1 + g.IntN(5), After: pick[millis](g, 0, 20, 300, 1500)})
	}
	// Work may end in time while nobody leads.
	if first := s.Runs[0]; (first.Timeout > 0 || first.Graph.Timeout > 0) && g.oneIn(2) {
		s.Faults = append(s.Faults, &fault{Does: crashAfter, On: "create child", Nth: g.IntN(3), For: 20_000})
	}
	return s
}

func (g *generator) run() *run {
	g.room = 2 + g.IntN(4)
	r := &run{Retries: sometimes(g, 8, 1), MemberOf: sometimes(g, 4, tektonv1.PipelineTasks, tektonv1.PipelineTasks, tektonv1.PipelineFinallyTasks)}
	if g.racy {
		r.Timeout = sometimes[millis](g, 8, 1000, 4000, 12000)
	}
	switch g.IntN(16) {
	case 0:
		loop := &task{Name: "a", Body: bodyPipeline, Items: 1 + g.IntN(3), Parallelism: 1 + g.IntN(2), Retries: g.IntN(2)}
		g.work(loop)
		r.Kind, r.Graph = kindLoop, &graph{Tasks: []*task{loop}}
	case 1:
		r.Kind, r.Graph = kindKFP, g.confined()
		for _, t := range r.Graph.Tasks {
			t.Join = ""
		}
	default:
		r.Graph, r.ByReference = g.graph(0, []string{"a", "b"}), g.oneIn(4)
		r.Padding = sometimes(g, 50, 61000+g.IntN(4000))
	}
	return r
}

// graph may take the given locks. A nested one gets only those that sort after its holder's, or it could deadlock.
func (g *generator) graph(depth int, locks []string) *graph {
	made := &graph{Parallelism: sometimes(g, 3, 1, 2), OnFailure: pick(g, "", "cancel", "continue", "continue")}
	if !g.racy && !g.oneIn(4) {
		made.OnFailure = "continue"
	}
	if g.racy {
		made.Timeout, made.FinallyTimeout = sometimes[millis](g, 8, 1000, 4000), sometimes[millis](g, 10, 500, 3000)
	}
	for i := 0; i == 0 || g.room > 0 && (depth == 0 || i < 2); i++ {
		t := g.task(string(rune('a'+i)), depth, locks)
		g.order(made, t)
		if len(made.Tasks) > 0 && t.Join == "" && g.oneIn(3) {
			t.Reads = pick(g, made.Tasks...).Name
		}
		made.Tasks = append(made.Tasks, t)
	}
	if g.oneIn(3) {
		made.Finally = []*task{g.task("z", depth+1, locks)}
	}
	return made
}

// confined returns a graph of what graphFrom allows.
func (g *generator) confined() *graph {
	made := &graph{}
	for i := range 1 + g.IntN(3) {
		t := &task{Name: string(rune('a' + i)), Body: bodyTaskRef, Retries: sometimes(g, 3, 1)}
		g.work(t)
		g.order(made, t)
		made.Tasks, g.room = append(made.Tasks, t), g.room-1
	}
	return made
}

func (g *generator) order(in *graph, t *task) {
	for _, earlier := range in.Tasks {
		if g.oneIn(2) {
			t.After = append(t.After, earlier.Name)
		}
	}
	if len(t.After) > 0 {
		t.Join = sometimes(g, 4, "any", "done")
	}
}

func (g *generator) task(name string, depth int, locks []string) *task {
	g.room--
	t := &task{Name: name, Retries: sometimes(g, 3, 1, 1, 2), When: sometimes(g, 10, "true", "false", "false", "cel")}
	t.IgnoresError = t.Retries == 0 && g.oneIn(10)
	if t.Retries > 0 {
		t.Backoff, t.RetryWhen = sometimes[millis](g, 2, 100, 2000), g.oneIn(12)
	}
	if len(locks) > 0 && g.oneIn(5) {
		t.Locks = pick(g, locks[:1], locks[len(locks)-1:], locks)
		locks = locks[slices.Index(locks, t.Locks[len(t.Locks)-1])+1:]
	}
	if g.oneIn(5) {
		t.Items, t.Over = 1+g.IntN(3), sometimes(g, 2, "items", "items", "matrix", "cel")
		t.Parallelism, t.Tolerate, t.StopWhen = sometimes(g, 2, 1, 2), sometimes(g, 4, 1), g.racy && g.oneIn(4)
	}
	if depth < 2 && g.oneIn(6) {
		t.Body = sometimes(g, 3, bodyGraphRef, bodyGraphFrom)
		if t.Body == bodyGraphFrom {
			t.Graph = g.confined()
		} else {
			t.Graph = g.graph(depth+1, locks)
		}
		t.Items, t.Parallelism = min(t.Items, 2), sometimes(g, 4, 1)
	} else {
		// Embedded Tasks are few, as Tekton's validation of one costs as much as the rest of a seed.
		t.Body = bodyTaskRef
		if g.oneIn(3) {
			t.Body = pick(g, "", bodyPipeline, bodyCustom, bodyWait, bodyApproval)
		}
		g.work(t)
	}
	if t.makesTaskRun() {
		t.Repeats, t.Workspace, t.NeverReused = g.oneIn(20), g.oneIn(15), g.oneIn(15)
		if !t.Workspace {
			t.Cluster = sometimes(g, 25, "east", "west")
		}
		t.HandsOver = g.oneIn(5)
		t.Cached = t.Fails == 0 && !t.Repeats && !t.NeverReused && g.oneIn(8)
	} else if g.racy && t.Body != bodyPipeline {
		t.Timeout = sometimes[millis](g, 4, 500, 3000)
	}
	// These need a timeout, which only a Graph's task can have.
	if t.hasPod() && t.Fails > 0 && g.oneIn(5) {
		t.FailsBy = pick(g, byNoNode, byLostStatus)
	}
	if t.hasPod() && g.racy {
		t.Timeout = sometimes[millis](g, 10, 3000, 8000)
	}
	return t
}

func (g *generator) work(t *task) {
	t.Takes, t.Fails = pick[millis](g, 0, 50, 400, 1000, 2500, 6000), sometimes(g, 4, 1, 1, 1, 2, 9)
	t.Pends = sometimes[millis](g, 8, 300, 4000)
	if t.Fails > 0 {
		t.FailsBy = pick(g, "", "", "", "", byMemory, byEviction, byTimeout, byTimeout, byRefusal, byNoSecret, byNoSecret, byMemoryEarly)
	}
}

// faults returns one fault, or two that hurt most together.
func (g *generator) faults(runs []*run) []*fault {
	f := &fault{For: pick[millis](g, 0, 100, 1000, 3000, 8000, 20000)}
	switch g.IntN(12) {
	case 0, 1, 2:
		f.On, f.Nth = "create child", g.IntN(4)
	case 3, 4, 5:
		f.On, f.Nth = "update journals", g.IntN(7)
	case 6:
		f.On, f.Nth = pick(g, "create journals", "list journals", "patch child", "get child", "delete child", "list pods", "patch pods"), g.IntN(2)
	case 7:
		f.On, f.Nth = pick(g, "status semaphores", "status customruns"), g.IntN(4)
	default:
		f.On, f.Nth = anyWrite, g.IntN(20)
	}
	switch roll := g.IntN(10); {
	case roll < 6:
		f.Does = pick(g, crashBefore, crashAfter, crashAfter, refuse, loseAnswer, loseAnswer, landLate, commitLate, freezeBefore, freezeAfter, secondLeader)
	case roll < 8:
		f.Does, f.Watch = pick(g, stallWatch, breakWatch), sometimes(g, 2, "taskruns", "customruns", "pipelineruns", "semaphores")
	default:
		f.Does = pick(g, pause, editDefinitions, editDefinitions, deleteFinished, deleteFinished, steer)
	}
	faults := []*fault{f}
	// A child that comes late does most harm when its leader goes, or cannot see it.
	if f.On == "create child" && g.oneIn(3) {
		f.Does, f.For = pick(g, landLate, commitLate, freezeBefore), pick[millis](g, 1000, 3000, 8000, 14000)
		faults = append(faults, &fault{Does: pick(g, breakWatch, crashAfter, deleteFinished), On: anyWrite, Nth: 3 + g.IntN(15), For: 8000})
	}
	// This outlasts a Create's deadline, the hold on a finalizer and a task's timeout.
	if slices.Contains([]string{crashAfter, landLate, freezeBefore, freezeAfter}, f.Does) && g.oneIn(5) {
		f.For = pick[millis](g, 45_000, 100_000)
	}
	if runs[0].MemberOf != "" && g.oneIn(4) {
		faults = append(faults, &fault{Does: pick(g, stopParent, stopParent, endParent), On: f.On, Nth: f.Nth})
	}
	if g.racy && g.oneIn(3) {
		does := pick(g, cancel, cancel, cancel, abort, deleteRunning, deleteRunning, deleteRunning, deleteFinished, deleteRun, deleteNamespace)
		faults = append(faults, &fault{Does: does, On: f.On, Nth: f.Nth})
	}
	if g.racy && g.oneIn(3) {
		faults = append(faults, &fault{Does: retry, On: aFailure, Nth: g.IntN(2)})
	}
	for _, f := range faults {
		if !f.hitsCall() {
			f.After, f.Run = pick[millis](g, 0, 0, 20, 300, 1500, 4000), g.IntN(len(runs))
		}
	}
	return faults
}
