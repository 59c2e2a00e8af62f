package trigger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// scene is the RunConfiguration "score", created at 10:10, and what is around it.
type scene struct {
	*testing.T
	Facts
	now     time.Time
	started []*v1beta1.CustomRun
	events  []string
}

const ref = "ref: {kind: KFPPipeline, name: model}"

func newScene(t *testing.T, spec string) *scene {
	t.Helper()
	now := utc(t, "2030-01-01 10:10:00")
	s := &scene{T: t, now: now, Facts: Facts{
		Config:     &v1alpha1.RunConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "score", Namespace: "ml", UID: "uid", CreationTimestamp: metav1.NewTime(now)}},
		Definition: &Definition{Version: "v1"},
		Others:     map[string]*v1alpha1.RunConfiguration{"train": {}},
		Runs:       map[types.UID]*v1beta1.CustomRun{},
	}}
	s.edit(spec)
	return s
}

func (s *scene) edit(spec string) {
	if !strings.Contains(spec, ref) {
		spec += "\nrun: {" + ref + "}"
	}
	s.Config.Spec = parsed[v1alpha1.RunConfigurationSpec](s.T, spec)
	s.Config.Generation++
}

// store passes the status through its stored form, as a restart would.
func (s *scene) store(decision Decision) {
	text, err := yaml.Marshal(decision.Status)
	if err != nil {
		s.Fatal(err)
	}
	s.Config.Status = parsed[v1alpha1.RunConfigurationStatus](s.T, string(text))
	for _, event := range decision.Events {
		s.events = append(s.events, event.Reason)
	}
	for _, run := range decision.Cancel {
		s.Runs[run.UID].Spec.Status = v1beta1.CustomRunSpecStatusCancelled
	}
}

// at reconciles at a time of the day, and checks the run that starts: its trigger and its params, or "" for none.
func (s *scene) at(clock, want string) {
	s.Helper()
	s.now = utc(s.T, "2030-01-01 "+clock+":00")
	s.expect(want)
}

func (s *scene) expect(want string) {
	s.Helper()
	s.store(Decide(s.Facts, s.now))
	var got string
	if s.Config.Status.Starting != nil {
		run, err := CustomRun(s.Config)
		if err != nil {
			s.Fatal(err)
		}
		if run.UID = types.UID(run.Name); s.Runs[run.UID] != nil {
			s.Fatalf("%s started twice", run.Name)
		}
		s.Runs[run.UID], s.started = run, append(s.started, run)
		s.store(Started(s.Config, run.UID))
		got = run.Labels[weft.TriggerTypeLabel]
		if got != TypeOnChangeRunSpec {
			got += " " + strings.TrimPrefix(run.Annotations[weft.TriggerCauseAnnotation], "2030-01-01T")
		}
		for _, param := range run.Spec.Params {
			got += " " + param.Name + "=" + param.Value.StringVal
		}
	}
	if got != want {
		s.Fatalf("started %q, want %q; conditions: %+v", got, want, s.Config.Status.Conditions)
	}
	s.store(Decide(s.Facts, s.now))
	if again := Decide(s.Facts, s.now); again.Status.Starting != nil || len(again.Events)+len(again.Cancel) > 0 || !equality.Semantic.DeepEqual(again.Status, s.Config.Status) {
		s.Fatalf("a pass with no news did something: %+v", again)
	}
}

func (s *scene) expectReady(want string) {
	s.Helper()
	ready := s.Config.Status.Conditions[0]
	if got := fmt.Sprintf("%s %s: %s", ready.Status, ready.Reason, ready.Message); !strings.HasPrefix(got, want) {
		s.Fatalf("Ready is\n     %s\nwant %s", got, want)
	}
}

func (s *scene) expectEvents(want string) {
	s.Helper()
	if got := strings.Join(s.events, " "); got != want {
		s.Fatalf("events are %s, want %s", got, want)
	}
}

func (s *scene) succeed(number int, results ...v1beta1.CustomRunResult) {
	s.started[number-1].Status.MarkCustomRunSucceeded("Succeeded", "")
	s.started[number-1].Status.Results = results
}

func (s *scene) fail(number int) { s.started[number-1].Status.MarkCustomRunFailed("Failed", "no") }

func (s *scene) trained(success string) {
	s.Others["train"].Status.LatestSucceeded = parsed[*v1alpha1.SucceededRun](s.T, success)
}

func model(value string) v1beta1.CustomRunResult {
	return v1beta1.CustomRunResult{Name: "model", Value: value}
}

func TestDecide(t *testing.T) {
	const (
		hourly     = "triggers: {schedules: [{cron: '@hourly'}]}\n"
		afterTrain = "triggers: {runConfigurations: [train]}\n"
		takesModel = "run: {" + ref + ", params: [{name: m, valueFrom: {runConfiguration: train, output: model}}]}\n"
	)
	for _, c := range []struct {
		name, spec string
		play       func(s *scene)
	}{
		{"each scheduled time starts one run, and after downtime only the latest", hourly, func(s *scene) {
			s.at("10:10", "")
			s.at("11:00", "schedule 11:00:00Z")
			s.at("11:59", "")
			s.at("15:20", "schedule 15:00:00Z")
			if status := s.Config.Status; status.LastScheduleTime.UTC().Hour() != 15 || status.NextScheduleTime.UTC().Hour() != 16 {
				s.Errorf("last %s, next %s", status.LastScheduleTime, status.NextScheduleTime)
			}
		}},
		{"a time before the first pass is not lost", hourly, func(s *scene) { s.at("11:30", "schedule 11:00:00Z") }},
		{"a clock that goes back repeats nothing", "triggers: {schedules: [{cron: '@hourly'}], onChange: [pipeline]}", func(s *scene) {
			s.at("11:01", "onChangePipeline v1")
			s.Definition.Version = "v2"
			s.at("10:59", "onChangePipeline v2")
			s.at("11:01", "")
		}},
		{"schedules that meet start one run", "triggers: {schedules: [{cron: '@hourly'}, {cron: '*/30 * * * *'}]}", func(s *scene) {
			s.at("10:30", "schedule 10:30:00Z")
			s.at("11:00", "schedule 11:00:00Z")
		}},
		{"an edited schedule does not look back", "triggers: {schedules: [{cron: '@yearly'}]}", func(s *scene) {
			s.at("10:10", "")
			s.edit(hourly)
			s.at("12:30", "")
			s.at("13:00", "schedule 13:00:00Z")
		}},
		{"a schedule ends", "triggers: {schedules: [{cron: '@hourly', endTime: '2030-01-01T12:30:00Z'}]}", func(s *scene) {
			s.at("15:00", "schedule 12:00:00Z")
			s.expectReady("False NoTrigger: every schedule has ended")
		}},
		{"suspend holds what comes due", hourly + "suspend: true", func(s *scene) {
			s.at("12:00", "")
			s.expectReady("True Suspended")
			s.edit(hourly)
			s.at("12:30", "schedule 12:00:00Z")
		}},
		{"a version that comes back runs again", "triggers: {onChange: [pipeline]}", func(s *scene) {
			for _, version := range []string{"v1", "v2", "v1"} {
				s.Definition.Version = version
				s.expect("onChangePipeline " + version)
			}
		}},
		{"only a definition that can run does", "triggers: {onChange: [pipeline]}", func(s *scene) {
			s.Definition = nil
			s.expect("")
			s.expectReady(`False DefinitionNotFound: there is no KFPPipeline "model"`)
			s.Definition = &Definition{}
			s.expect("")
			s.Definition = &Definition{Version: "v1", Problem: "it is empty"}
			s.expect("")
			s.Definition = &Definition{Version: "v2"}
			s.expect("onChangePipeline v2")
			s.expectEvents("DefinitionNotFound DefinitionNotReady RunStarted")
		}},
		{"a param's value is a change, and its place is not", "", func(s *scene) {
			for _, step := range [][2]string{
				{"{name: a, value: 1}, {name: b, value: 2}", "onChangeRunSpec a=1 b=2"},
				{"{name: b, value: 2}, {name: a, value: 1}", ""},
				{"{name: b, value: 3}, {name: a, value: 1}", "onChangeRunSpec b=3 a=1"},
			} {
				s.edit("triggers: {onChange: [runSpec]}\nrun: {" + ref + ", params: [" + step[0] + "]}")
				s.expect(step[1])
			}
		}},
		{"all that is due makes one run", "triggers: {onChange: [pipeline, runSpec], runConfigurations: [train], schedules: [{cron: '@hourly'}]}", func(s *scene) {
			s.trained("uid: t1")
			s.at("11:00", "runConfiguration t1")
		}},
		{"each success starts a run with its output", afterTrain + takesModel, func(s *scene) {
			s.expect("")
			s.expectReady(`False WaitingForOutput: param "m" takes output "model" of RunConfiguration "train", which has not succeeded yet`)
			s.trained("{uid: t1, name: t, outputs: {models: a}}")
			s.expect("")
			s.expectReady(`False WaitingForOutput: param "m" takes output "model" of RunConfiguration "train", whose run t has no such result; did you mean "models"?`)
			s.trained("{uid: t2, outputs: {model: $(params.x)}}")
			s.expect("runConfiguration t2 m=$(params.x)")
			s.expectReady("True Watching")
		}},
		{"a reference alone is no trigger", "triggers: {onChange: [runSpec]}\n" + takesModel, func(s *scene) {
			s.trained("{uid: t1, outputs: {model: a}}")
			s.expect("onChangeRunSpec m=a")
			s.trained("{uid: t2, outputs: {model: b}}")
			s.expect("")
		}},
		{"a trigger's source may be missing", afterTrain, func(s *scene) {
			s.trained("uid: t1")
			s.expect("runConfiguration t1")
			delete(s.Others, "train")
			s.expect("")
			s.expectReady("False TriggerNotFound")
		}},
		{"a cycle starts nothing", afterTrain, func(s *scene) {
			s.trained("uid: t1")
			s.Cycle = []string{"score", "train", "score"}
			s.expect("")
			s.expectReady("False TriggerCycle: these would trigger each other without end: score runs after train runs after score")
		}},
		{"an artifact needs shared storage", afterTrain + takesModel, func(s *scene) {
			s.trained("{uid: t1, outputs: {model: /kfp-artifacts/m}}")
			s.expect("")
			s.expectReady("False ArtifactNotShared")
			s.trained("{uid: t2, outputs: {model: /kfp-artifacts/m}, artifactVolume: models}")
			s.expect("")
			s.edit(afterTrain + strings.Replace(takesModel, "params:", "workspaces: [{name: artifacts, persistentVolumeClaim: {claimName: models}}], params:", 1))
			s.expect("runConfiguration t2 m=/kfp-artifacts/m")
		}},
		{"its own output is optional, and a late success replaces no newer one",
			hourly + "run: {" + ref + ", params: [{name: m, valueFrom: {runConfiguration: score, output: model, optional: true}}]}", func(s *scene) {
				s.at("11:00", "schedule 11:00:00Z")
				s.at("12:00", "schedule 12:00:00Z")
				s.succeed(2, model("second"))
				s.at("13:00", "schedule 13:00:00Z m=second")
				s.succeed(1, model("first"))
				s.fail(3)
				s.at("14:00", "schedule 14:00:00Z m=second")
				s.expectEvents("RunStarted RunStarted RunSucceeded RunStarted RunSucceeded RunFailed RunStarted")
			}},
		{"a large output is named, and not copied", hourly + strings.ReplaceAll(takesModel, "train, output: model", "score, output: model, optional: true"), func(s *scene) {
			s.at("11:00", "schedule 11:00:00Z")
			s.succeed(1, model(strings.Repeat("x", maxOutputBytes)), v1beta1.CustomRunResult{Name: "loss", Value: "1"})
			s.expect("")
			s.expectReady("False TooLarge")
			if got := s.Config.Status.LatestSucceeded.Outputs; !maps.Equal(got, map[string]string{"loss": "1"}) {
				s.Errorf("copied %d outputs", len(got))
			}
		}},
		{"Forbid waits", hourly + "concurrencyPolicy: Forbid", func(s *scene) {
			s.at("11:00", "schedule 11:00:00Z")
			s.at("13:00", "")
			s.expectReady("True WaitingForRun")
			clear(s.Runs)
			s.at("13:30", "schedule 13:00:00Z")
			if got := s.Config.Status.LatestFinished.Reason; got != "Deleted" {
				s.Errorf("the first run ended as %s", got)
			}
		}},
		{"Replace cancels, and waits", hourly + "concurrencyPolicy: Replace", func(s *scene) {
			s.at("11:00", "schedule 11:00:00Z")
			for _, clock := range []string{"11:59", "12:00"} {
				if s.at(clock, ""); s.started[0].IsCancelled() != (clock == "12:00") {
					s.Fatalf("at %s, spec.status is %q", clock, s.started[0].Spec.Status)
				}
			}
			s.fail(1)
			s.at("12:01", "schedule 12:00:00Z")
		}},
		{"Allow has a bound", "triggers: {onChange: [pipeline]}", func(s *scene) {
			for i := range maxActive {
				s.Definition.Version = fmt.Sprint(i)
				s.expect("onChangePipeline " + s.Definition.Version)
			}
			s.Definition.Version = "last"
			s.expect("")
			s.expectReady("False TooManyRuns")
		}},
		{"a refused run is not tried again", hourly, func(s *scene) {
			s.store(Decide(s.Facts, s.now.Add(time.Hour)))
			s.store(Refused(s.Config, errors.New("denied")))
			s.at("11:30", "")
			s.expectEvents("RunFailed")
		}},
		{"a stored spec that is invalid", "triggers: {schedules: [{cron: often}]}", func(s *scene) {
			s.expect("")
			s.expectReady("False Invalid: spec.triggers.schedules[0].cron")
		}},
	} {
		t.Run(c.name, func(t *testing.T) { c.play(newScene(t, c.spec)) })
	}
}

func TestCustomRun(t *testing.T) {
	s := newScene(t, `
triggers: {runConfigurations: [train]}
run:
  `+ref+`
  params: [{name: tables, value: [a, b]}]
  workspaces: [{name: data, emptyDir: {}}]
  serviceAccountName: trainer
  podTemplate: {nodeSelector: {gpu: "yes"}}
  timeout: 6h
  labels: {team: ml}
`)
	s.trained("uid: t1")
	s.expect("runConfiguration t1 tables=")
	want := parsed[*v1beta1.CustomRun](t, `
metadata:
  name: score-1-8edc5bbb
  uid: score-1-8edc5bbb
  namespace: ml
  labels:
    team: ml
    weft.dev/run-configuration: score
    weft.dev/trigger-type: runConfiguration
    weft.dev/trigger-source: train
    weft.dev/trigger-source-namespace: ml
  annotations: {weft.dev/trigger-cause: t1, weft.dev/run-number: "1", weft.dev/trigger-time: "2030-01-01T10:10:00Z", weft.dev/pod-template: '{"nodeSelector":{"gpu":"yes"}}'}
  ownerReferences: [{apiVersion: weft.dev/v1alpha1, kind: RunConfiguration, name: score, uid: uid, controller: true}]
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: model}
  params: [{name: tables, value: [a, b]}]
  workspaces: [{name: data, emptyDir: {}}]
  serviceAccountName: trainer
  timeout: 6h
`)
	if diff := cmp.Diff(want, s.started[0]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestBeyondHistory(t *testing.T) {
	s := newScene(t, "triggers: {onChange: [pipeline]}\nhistoryLimit: 1")
	var earlier *v1alpha1.RunConfiguration
	for _, version := range []string{"a", "b", "c", "d"} {
		s.Definition.Version = version
		s.expect("onChangePipeline " + version)
		if earlier == nil {
			earlier = s.Config.DeepCopy()
		}
	}
	expect := func(what string, config *v1alpha1.RunConfiguration, want ...int64) {
		t.Helper()
		var got []int64
		for _, run := range BeyondHistory(config, s.started) {
			got = append(got, numberOf(run))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: pruned %v, want %v", what, got, want)
		}
	}
	s.succeed(2)
	s.fail(3)
	s.succeed(4)
	expect("before the ends are recorded", s.Config)
	expect("by an older status", earlier)
	s.expect("")
	expect("afterwards", s.Config, 3, 2)
	s.Config.Status.Starting = &v1alpha1.StartingRun{RunRef: v1alpha1.RunRef{Name: s.started[3].Name}}
	s.Config.Spec.HistoryLimit = new(0)
	expect("while the newest is still starting", s.Config, 3, 2)
}
