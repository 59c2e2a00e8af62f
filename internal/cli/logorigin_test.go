package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/logs"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// stageWithPods plays the run "first", and keeps the TaskRuns of all but its task "pruned".
func stageWithPods(t *testing.T) *stage {
	t.Helper()
	s := &stage{t: t, now: opening.Add(time.Hour), script: func(path string, attempt int) plan.Outcome {
		if path == "flaky" && attempt == 0 || path == "broken" {
			return failing(path)(path, attempt)
		}
		return gives("done")
	}}
	s.created = func(path, name string) bool {
		if path != "pruned" {
			run := &tektonv1.TaskRun{}
			run.Name, run.Status.PodName, run.Status.Status = name, name+"-pod", s.statusAt(plan.Succeed(nil), opening)
			s.keep("taskruns/"+name, run)
		}
		return true
	}
	run := &v1beta1.CustomRun{}
	check(t, yaml.UnmarshalStrict([]byte(`
metadata: {name: first}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      onFailure: continue
      tasks:
        - {name: build, forEach: {items: [api, web]}, taskSpec: &work {steps: [{name: work, image: busybox}]}}
        - {name: flaky, retries: 1, taskSpec: *work}
        - {name: broken, taskSpec: *work}
        - {name: pruned, taskSpec: *work}`), run))
	s.play(run, opening)
	return s
}

func TestLogsFollowAReusedNode(t *testing.T) {
	const (
		line     = "[again : work] working\n"
		credited = "again was reused, so its log is from run first\n"
	)
	for name, c := range map[string]struct {
		run, path    string
		reusedAt     time.Duration
		options      logs.Options
		want, notice string
	}{
		"to its pod":            {run: "first", path: "build[web]", want: line, notice: credited},
		"to its last attempt":   {run: "first", path: "flaky", want: "[again (attempt 1) : work] working\n", notice: credited},
		"to an attempt":         {run: "first", path: "flaky", options: logs.Options{Attempt: new(uint(0))}, want: line, notice: credited},
		"to a pruned TaskRun":   {run: "first", path: "pruned", notice: " of again is gone\n"},
		"to a deleted run":      {run: "other", path: "flaky", notice: "again was reused from run other, which is gone, so there is no log\n"},
		"not to a namesake":     {run: "first", path: "flaky", reusedAt: -time.Hour, notice: "from run first, which is gone"},
		"not to a failure":      {run: "first", path: "broken", notice: "which shows no success of broken"},
		"not among what failed": {run: "first", path: "flaky", options: logs.Options{Failed: true}},
	} {
		t.Run(name, func(t *testing.T) {
			env := command.NewEnv(nil, nil, nil, time.Now)
			root := rootCommand(env)
			check(t, root.ParseFlags([]string{"--kubeconfig", stageWithPods(t).terminal().kubeconfig}))
			connected, err := env.Connect()
			check(t, err)
			reused := runtree.NewNode(&runtree.ReplayedRun{CustomRun: &v1beta1.CustomRun{}}, &engine.View{
				Path: "again", Outcome: plan.Succeed(nil), Origin: engine.Origin{Run: c.run, Path: c.path},
				Attempts: []engine.AttemptView{{Opened: opening.Add(time.Minute + c.reusedAt)}},
			}, nil, "")

			var out, notices strings.Builder
			c.options.Reused, c.options.Prefix = true, true
			runs := runtree.NewReader(connected)
			reader := logs.NewCollector(runs, c.options, &out, func(format string, args ...any) { fmt.Fprintf(&notices, format+"\n", args...) })
			// With --follow, a node is met again at each change of the run.
			for range 2 {
				check(t, reader.Run(t.Context(), func(ctx context.Context) error { return reader.PrintNode(ctx, reused, "", c.options.Attempt) }))
			}
			if out.String() != c.want || c.notice == "" && notices.Len() > 0 || c.notice != "" && strings.Count(notices.String(), c.notice) != 1 {
				t.Errorf("got %q and the notices %q; want %q and %q", out.String(), notices.String(), c.want, c.notice)
			}
		})
	}
}
