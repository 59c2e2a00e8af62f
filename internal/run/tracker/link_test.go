package tracker

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

func atStep(name string) edit {
	return func(s *child.Status) { s.Steps = child.Steps{Pod: "load-pod", Current: child.StepPrefix + name} }
}

func dialFails(err error) Event { return Dialled{podio.Answer{Err: err}} }

func TestTheLinkAndTheLogs(t *testing.T) {
	var (
		waits     = cached(atStep(data.OutputsStep))
		sends     = Dialled{podio.Answer{Reply: link.Reply{Digest: "digest"}}}
		forbidden = dialFails(apierrors.NewForbidden(corev1.Resource("pods/exec"), "load-pod", errors.New("no")))
		broken    = dialFails(errors.New("connection reset"))
	)
	for name, test := range map[string]struct {
		steps []step
		call  Call
		heard []string
	}{
		"the Task's own step is not dialled":  {steps(do(cached(atStep("work")))), NoCall, nil},
		"nor a first step with no inputs":     {steps(do(cached(atStep(data.InputsStep)))), NoCall, nil},
		"the last step is":                    {steps(do(waits)), Dial, nil},
		"no release before the journal":       {steps(do(waits, sends)), NoCall, []string{"engine.Received"}},
		"and then one":                        {steps(do(waits, sends, ResultsStored{})), Dial, []string{"engine.Received"}},
		"a step with nothing to send may end": {steps(do(waits, forbidden), wait(9*time.Second), do(forbidden)), Dial, nil},
		"exec is forbidden":                   {steps(do(waits, forbidden), wait(10*time.Second), do(forbidden)), Dial, []string{"stop ChildRefused"}},
		"a kubelet restarts":                  {steps(do(waits, broken), wait(4*time.Minute), do(broken)), Dial, nil},
		"a kubelet is cut off":                {steps(do(waits, broken), wait(5*time.Minute), do(broken)), Dial, []string{"stop Failed"}},
		"the step is no agent":                {steps(do(waits, dialFails(link.ErrProtocol))), Dial, []string{"stop Failed"}},

		"logs are read ahead of a timeout": {steps(do(live(limited, atStep("work")))), ReadLogs, nil},
		"and before a cancel":              {steps(do(cached(atStep("work")), CancelRequested{})), ReadLogs, nil},
		"which then goes ahead":            {steps(do(cached(atStep("work")), CancelRequested{}, LogsRead{})), Cancel, nil},
		"an abort does not wait for them":  {steps(abort, do(cached(atStep("work")), CancelRequested{})), Cancel, nil},
		"a success has none read":          {steps(do(cached(succeeded))), NoCall, []string{"finished Succeeded"}},
	} {
		t.Run(name, func(t *testing.T) {
			state := State{Kind: children.TaskRun, Name: "load", Since: epoch, TimeoutFrom: epoch, Link: LinkState{Results: true}, Log: LogState{Wanted: true}}
			state, env, heard := play(state, test.steps)
			if call, _ := state.NextCall(env); call != test.call {
				t.Errorf("got call %d; want %d", call, test.call)
			}
			if diff := cmp.Diff(append([]string{"created"}, test.heard...), heard); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// Tekton's timeout is a minute here, and the task's own ten seconds.
func TestOnlyTheWaitForTheControllerIsLeftOutOfATimeout(t *testing.T) {
	at := func(name string) Event { return live(limited, atStep(name)) }
	fetched := live(limited, atStep("work"), func(s *child.Status) { s.Steps.InputsEnded = epoch.Add(29 * time.Second) })
	busy, sent := Dialled{podio.Answer{Reply: link.Reply{Busy: true}}}, Dialled{podio.Answer{Reply: link.Reply{InputsSent: true}}}
	results := Dialled{podio.Answer{Reply: link.Reply{Digest: "digest"}}}
	for name, test := range map[string]struct {
		steps    []step
		timedOut bool
	}{
		"an upload that is in time":          {steps(do(at(data.OutputsStep)), wait(9*time.Second), do(busy)), false},
		"an upload that is late":             {steps(do(at(data.OutputsStep)), wait(10*time.Second), do(busy)), true},
		"a step that was released late":      {steps(do(at(data.OutputsStep)), wait(30*time.Second), do(results, ResultsStored{}, busy)), false},
		"a download after a wait":            {steps(do(at(data.InputsStep)), wait(30*time.Second), do(sent), wait(9*time.Second), do(busy)), false},
		"a download that is late":            {steps(do(at(data.InputsStep)), wait(30*time.Second), do(sent), wait(10*time.Second), do(busy)), true},
		"work after a slow download":         {steps(do(at(data.InputsStep)), wait(21*time.Second), do(sent), wait(10*time.Second), do(fetched)), true},
		"a download that a new leader finds": {steps(do(at(data.InputsStep)), wait(30*time.Second), do(busy), wait(9*time.Second), do(busy)), false},
		"work that is in time":               {steps(do(at("work")), wait(9*time.Second), do(at("work"))), false},
		"work that is late":                  {steps(do(at("work")), wait(10*time.Second), do(at("work"))), true},
		"results that wait":                  {steps(do(at("work")), wait(30*time.Second), do(at(data.OutputsStep))), false},
		"results that wait too long":         {steps(do(at("work")), wait(70*time.Second), do(at(data.OutputsStep))), true},
		"work after inputs that wait":        {steps(do(at(data.InputsStep)), wait(30*time.Second), do(fetched), wait(9*time.Second), do(fetched)), false},
		"which is then late":                 {steps(do(at(data.InputsStep)), wait(40*time.Second), do(fetched)), true},
	} {
		state := State{Kind: children.TaskRun, Name: "load", Since: epoch, TimeoutFrom: epoch, Link: LinkState{Inputs: true, Results: true, Timeout: 10 * time.Second}}
		if _, _, heard := play(state, test.steps); slices.Contains(heard, "stop TimedOut") != test.timedOut {
			t.Errorf("%s: the engine heard %q", name, heard)
		}
	}
}

func TestALogThatIsGoneDoesNotReplaceOneThatWasRead(t *testing.T) {
	before := []engine.StepLog{{Step: "work", Text: "last words"}}
	state, _, _ := play(State{Log: LogState{Wanted: true}}, steps(do(LogsRead{before}, LogsRead{[]engine.StepLog{{Step: "work"}}}, LogsRead{})))
	if diff := cmp.Diff(before, state.Log.Tails); diff != "" {
		t.Error(diff)
	}
}
