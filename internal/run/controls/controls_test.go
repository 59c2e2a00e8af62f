package controls

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func TestEvents(t *testing.T) {
	halt := func(mode plan.Mode, reason, message string) engine.Event {
		return engine.StopRun{Stop: plan.Stop{Mode: mode, State: plan.Cancelled, Reason: reason, Message: message}}
	}
	const timeout = v1beta1.CustomRunCancelledByPipelineTimeoutMsg
	type annotations = map[string]string
	type events = []engine.Event
	unsteered := engine.Controls{}
	for name, test := range map[string]struct {
		spec        v1beta1.CustomRunSpec
		annotations annotations
		want        events
		ignored     string
	}{
		"none": {want: events{unsteered}},
		"cancel": {
			spec: v1beta1.CustomRunSpec{Status: "RunCancelled"},
			want: events{halt(plan.Cancel, "Cancelled", "the run was cancelled"), unsteered},
		},
		"the parent's timeout": {
			spec: v1beta1.CustomRunSpec{Status: "RunCancelled", StatusMessage: timeout},
			want: events{halt(plan.Cancel, "TimedOut", string(timeout)), unsteered},
		},
		"abort":     {annotations: annotations{"weft.dev/abort": "true"}, want: events{halt(plan.Abort, "Cancelled", "the run was aborted"), unsteered}},
		"abort off": {annotations: annotations{"weft.dev/abort": "false"}, want: events{unsteered}},
		"bad abort": {annotations: annotations{"weft.dev/abort": "yes"}, want: events{unsteered}, ignored: `weft.dev/abort "yes"`},
		"pause":     {annotations: annotations{"weft.dev/paused": "true"}, want: events{engine.Controls{Paused: true}}},
		"bad pause": {annotations: annotations{"weft.dev/paused": "1"}, want: events{unsteered}, ignored: `weft.dev/paused "1"`},
		"parallelism": {
			annotations: annotations{"weft.dev/parallelism": "20, load = 0,region[a=1,b=2]/load=3"},
			want:        events{engine.Controls{Parallelism: map[string]int{"": 20, "load": 0, "region[a=1,b=2]/load": 3}}},
		},
		"negative parallelism":      {annotations: annotations{"weft.dev/parallelism": "5,load=-1"}, want: events{unsteered}, ignored: "20 or load=20"},
		"parallelism with no bound": {annotations: annotations{"weft.dev/parallelism": "load"}, want: events{unsteered}, ignored: "20 or load=20"},
		"retry": {
			annotations: annotations{"weft.dev/retry": "7:load[a,b:c], report"},
			want:        events{unsteered, engine.Retry{ID: "7", Paths: []string{"load[a,b:c]", "report"}}},
		},
		"retry with no id":   {annotations: annotations{"weft.dev/retry": "load"}, want: events{unsteered}, ignored: "ID:PATH"},
		"retry with no path": {annotations: annotations{"weft.dev/retry": "7: ,"}, want: events{unsteered}, ignored: "ID:PATH"},
		"retry with no id, of a key with a colon": {
			annotations: annotations{"weft.dev/retry": "scan[nginx:1.27]"}, want: events{unsteered}, ignored: "ID:PATH",
		},
	} {
		t.Run(name, func(t *testing.T) {
			run := &v1beta1.CustomRun{Spec: test.spec}
			run.Annotations = test.annotations
			got, ignored := Of(run).Events()
			if diff := cmp.Diff(test.want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
			if said := strings.Join(ignored, "; "); !strings.Contains(said, test.ignored) || (said == "") != (test.ignored == "") {
				t.Errorf("ignored %q, want %q", said, test.ignored)
			}
		})
	}
}
