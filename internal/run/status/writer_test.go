package status

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// oneRun is a Client of one CustomRun, with conditional writes.
type oneRun struct {
	live   *v1beta1.CustomRun
	writes int
}

func newRun() *oneRun {
	return &oneRun{live: &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: "nightly", UID: "uid-1", ResourceVersion: "1"}}}
}

func (o *oneRun) Get(context.Context, string, metav1.GetOptions) (*v1beta1.CustomRun, error) {
	return o.live.DeepCopy(), nil
}

func (o *oneRun) UpdateStatus(_ context.Context, run *v1beta1.CustomRun, _ metav1.UpdateOptions) (*v1beta1.CustomRun, error) {
	if run.ResourceVersion != o.live.ResourceVersion {
		return nil, apierrors.NewConflict(schema.GroupResource{}, run.Name, errors.New("modified"))
	}
	o.live = run.DeepCopy()
	o.live.ResourceVersion += "1"
	o.writes++
	return o.live, nil
}

func reportOf(succeeded int, outcome plan.Outcome) Report {
	return Report{JournalBytes: 100 * succeeded, Summary: engine.Summary{Counts: engine.Counts{Total: 9, Succeeded: succeeded}, Outcome: outcome}}
}

func TestWriterThrottlesProgressOnly(t *testing.T) {
	client := newRun()
	writer := Writer{Client: client}
	longer := reportOf(4, plan.Outcome{})
	longer.JournalBytes++
	revised := longer
	revised.Revision++
	for _, step := range []struct {
		name      string
		at, again time.Duration
		report    Report
		writes    int
	}{
		{name: "the first report", report: reportOf(1, plan.Outcome{}), writes: 1},
		{name: "news within the second", at: 999 * time.Millisecond, again: time.Second, report: reportOf(2, plan.Outcome{}), writes: 1},
		{name: "news when due", at: time.Second, report: reportOf(3, plan.Outcome{}), writes: 2},
		{name: "no news", at: time.Minute, report: reportOf(3, plan.Outcome{}), writes: 2},
		{name: "news after a lull", at: time.Minute, report: reportOf(4, plan.Outcome{}), writes: 3},
		{name: "only a longer journal", at: time.Hour, report: longer, writes: 3},
		{name: "a decision that changes no count", at: time.Hour, report: revised, writes: 4},
		{name: "the end", at: time.Hour, report: reportOf(9, plan.Succeed(nil)), writes: 5},
	} {
		var want time.Time
		if step.again > 0 {
			want = noon.Add(step.again)
		}
		again, err := writer.Write(t.Context(), client.live, step.report, noon.Add(step.at))
		if err != nil || !again.Equal(want) || client.writes != step.writes {
			t.Fatalf("%s: %d writes, again at %v, %v; want %d and %v", step.name, client.writes, again, err, step.writes, want)
		}
	}
}

func TestWriterWithAStaleCopy(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*v1beta1.CustomRun)
		want      error
	}{
		"writes after a change of spec": {func(run *v1beta1.CustomRun) { run.Spec.Status = v1beta1.CustomRunSpecStatusCancelled }, nil},
		"writes over older progress":    {func(run *v1beta1.CustomRun) { run.Status = Build(reportOf(1, plan.Outcome{}), noon) }, nil},
		"yields to newer progress":      {func(run *v1beta1.CustomRun) { run.Status = Build(reportOf(6, plan.Outcome{}), noon) }, ErrSuperseded},
		"yields to a final status":      {func(run *v1beta1.CustomRun) { run.Status = Build(reportOf(1, plan.Succeed(nil)), noon) }, ErrSuperseded},
		"yields to a run of its name":   {func(run *v1beta1.CustomRun) { run.UID = "uid-2" }, ErrSuperseded},
	} {
		t.Run(name, func(t *testing.T) {
			client := newRun()
			cached := client.live.DeepCopy()
			client.live.ResourceVersion = "2"
			test.meanwhile(client.live)
			_, err := (&Writer{Client: client}).Write(t.Context(), cached, reportOf(5, plan.Outcome{}), noon)
			if !errors.Is(err, test.want) || (client.writes == 1) != (test.want == nil) {
				t.Errorf("got %v after %d writes, want %v", err, client.writes, test.want)
			}
			if len(cached.Status.Conditions) > 0 {
				t.Error("the cached copy was changed")
			}
		})
	}
}
