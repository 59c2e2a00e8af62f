package trigger

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const (
	hourlySchedule = "triggers: {schedules: [{cron: '@hourly'}]}\n"
	// takesHour makes each run show the time that it is for.
	takesHour = "run: {" + ref + ", params: [{name: h, value: '[[ScheduledTime.15]]'}]}\n"
)

func TestParamsKnowTheirDate(t *testing.T) {
	// It is due at 23:30 UTC, which is the next day in Tokyo, and starts two hours late.
	const schedule = "triggers: {schedules: [{cron: '30 8 * * *', timeZone: Asia/Tokyo}]}\n"
	for param, want := range map[string]string{
		`value: $(context.trigger.scheduledTime)`:                                                                  "2030-01-02T08:30:00+09:00",
		`value: "$(context.trigger.previousScheduledDate)/$(context.trigger.scheduledDate)"`:                       "2030-01-01/2030-01-02",
		`value: "$(context.trigger.type) $(context.trigger.cause)"`:                                                "schedule 2030-01-01T23:30:00Z",
		`value: "$(date) $(params.x) $(context.pipelineRun.name) [[ -f x ]] [[1]]"`:                                "$(date) $(params.x) $(context.pipelineRun.name) [[ -f x ]] [[1]]",
		`value: "[[ScheduledTime]] [[ScheduledTime.2006.01.02]] [[CurrentTime.15:04]] [[Index]]"`:                  "20300101233000 2030.01.01 01:30 1",
		`cel: "formatTime(timestamp(trigger.scheduledTime) - duration('24h'), 'Jan 2 15:04', 'America/New_York')"`: "Dec 31 18:30",
		`cel: "timestamp(trigger.scheduledTime).getDayOfWeek('Asia/Tokyo')"`:                                       "3",
	} {
		s := newScene(t, schedule+"run: {"+ref+", params: [{name: p, "+param+"}]}")
		s.now = utc(t, "2030-01-02 01:30:00")
		s.expect("schedule 23:30:00Z p=" + want)
	}
}

func TestAnExpressionThatFailsHoldsTheRun(t *testing.T) {
	s := newScene(t, hourlySchedule+"run: {"+ref+`, params: [{name: p, cel: "formatTime(timestamp(trigger.scheduledTime), '15', 'Local')"}]}`)
	s.at("11:00", "")
	s.expectReady(`False Invalid: param "p": formatTime: unknown time zone "Local"`)
}

func TestCatchUp(t *testing.T) {
	for name, c := range map[string]struct {
		spec string
		play func(s *scene)
	}{
		"latest says what it skips": {"", func(s *scene) {
			s.at("13:20", "schedule 13:00:00Z")
			s.expectEvents("RunSkipped RunStarted")
		}},
		"all runs each in turn": {"catchUp: all\nconcurrencyPolicy: Replace", func(s *scene) {
			for number, hour := range []string{"11", "12", "13"} {
				s.at("13:20", "schedule "+hour+":00:00Z")
				s.succeed(number + 1)
			}
			s.at("13:20", "")
		}},
		"none skips what is late": {"catchUp: none", func(s *scene) {
			s.at("11:01", "schedule 11:00:00Z")
			s.at("12:02", "")
			s.expectEvents("RunStarted RunSkipped")
		}},
		"none skips what Forbid holds": {"catchUp: none\nconcurrencyPolicy: Forbid", func(s *scene) {
			s.at("11:00", "schedule 11:00:00Z")
			s.at("12:00", "")
			s.succeed(1)
			s.at("12:00", "")
			s.at("13:00", "schedule 13:00:00Z")
		}},
		"none skips what fell in a suspension": {"catchUp: none\nsuspend: true", func(s *scene) {
			s.at("10:59", "")
			s.edit(hourlySchedule + "catchUp: none")
			s.at("11:01", "")
			s.at("12:00", "schedule 12:00:00Z")
		}},
		"a deadline bounds all": {"catchUp: all\nstartingDeadline: 80m\nconcurrencyPolicy: Forbid", func(s *scene) {
			s.at("13:20", "schedule 12:00:00Z")
			s.succeed(1)
			s.at("14:21", "schedule 14:00:00Z")
			s.expectEvents("RunSkipped RunStarted RunSucceeded RunSkipped RunStarted")
		}},
	} {
		t.Run(name, func(t *testing.T) { c.play(newScene(t, hourlySchedule+c.spec)) })
	}
}

func (s *scene) request(id string, request v1alpha1.RunRequest) {
	request.UID = s.Config.UID
	text, err := json.Marshal(request)
	if err != nil {
		s.Fatal(err)
	}
	metav1.SetMetaDataAnnotation(&s.Config.ObjectMeta, weft.RequestAnnotationPrefix+id, string(text))
}

func (s *scene) backfill(id, from, to string) {
	at := func(clock string) metav1.Time { return metav1.NewTime(utc(s.T, "2030-01-01 "+clock+":00")) }
	s.request(id, v1alpha1.RunRequest{Backfill: &v1alpha1.Backfill{From: at(from), To: at(to)}})
}

// resume asks for a copy of a run, as the CLI does.
func (s *scene) resume(number int) {
	old := s.started[number-1]
	run := &v1alpha1.RunTemplate{Ref: s.Config.Spec.Run.Ref, Labels: old.Labels, Annotations: maps.Clone(old.Annotations)}
	run.Annotations[weft.ResumeFromAnnotation] = old.Name
	s.ToResume = map[string]*v1beta1.CustomRun{old.Name: old}
	s.request("resume", v1alpha1.RunRequest{Resume: run})
}

// follower returns a scene that takes this one's model, and that has seen it once.
func (s *scene) follower() *scene {
	f := newScene(s.T, "triggers: {runConfigurations: [train]}\nconcurrencyPolicy: Forbid\nrun: {"+ref+
		", params: [{name: h, value: '[[ScheduledTime.15]]'}, {name: m, valueFrom: {runConfiguration: train, output: model}}]}")
	s.Config.Name, s.Followers = "train", []*v1alpha1.RunConfiguration{f.Config}
	f.Others["train"], f.Runs = s.Config, s.Runs
	f.expect("")
	return f
}

// expectAfter is expect for a follower, whose run then succeeds.
func (s *scene) expectAfter(source *scene, number int, params string) {
	s.Helper()
	s.expect(fmt.Sprint("runConfiguration ", source.started[number-1].UID, " ", params))
	s.succeed(len(s.started))
}

func TestABackfillPassesEachDateOnAndReplacesNoNewerSuccess(t *testing.T) {
	s := newScene(t, hourlySchedule+takesHour+"historyLimit: 0")
	f := s.follower()
	s.at("11:00", "schedule 11:00:00Z h=11")
	s.succeed(1, model("eleven"))
	s.expect("")
	f.expectAfter(s, 1, "h=11 m=eleven")

	s.backfill("first", "08:00", "11:30")
	s.expect("backfill 08:00:00Z h=08")
	s.succeed(2, model("eight"))
	s.expect("backfill 09:00:00Z h=09")
	s.fail(3)
	s.expect("backfill 10:00:00Z h=10")
	s.succeed(4, model("ten"))
	s.expect("")
	if got := s.Config.Status.Requests[0]; !got.Ended() || got.Succeeded != 2 || got.Failed != 1 || got.Skipped != 1 {
		t.Errorf("the backfill ended as %+v", got)
	}
	if pruned := s.prunable(); slices.Contains(pruned, s.started[1]) || !slices.Contains(pruned, s.started[2]) {
		t.Errorf("it prunes %d runs, and should keep just those that are yet to be followed", len(pruned))
	}

	f.expectAfter(s, 2, "h=08 m=eight")
	f.expectAfter(s, 4, "h=10 m=ten")
	f.expect("")
	s.expect("")
	if latest := s.Config.Status.LatestSucceeded; latest.Outputs["model"] != "eleven" || len(s.prunable()) != 4 {
		t.Errorf("the latest success is %+v, and %+v are kept", latest, s.Config.Status.UnmergedSuccesses)
	}
	if latest := f.Config.Status.LatestSucceeded; latest.Number != 1 {
		t.Errorf("the follower's latest success is %+v", latest)
	}

	s.backfill("again", "08:00", "11:30")
	s.expect("backfill 09:00:00Z h=09")
	s.succeed(5, model("nine"))
	s.expect("")
	if ranges := s.Config.Status.SucceededTimes.Ranges; len(ranges) != 1 {
		t.Errorf("four hours in a row are %+v", ranges)
	}
}

func TestANightThatIsMendedCounts(t *testing.T) {
	for _, newerSuccess := range []bool{false, true} {
		s := newScene(t, hourlySchedule+takesHour+"concurrencyPolicy: Replace\nhistoryLimit: 0")
		f := s.follower()
		s.at("11:00", "schedule 11:00:00Z h=11")
		s.fail(1)
		s.at("12:00", "schedule 12:00:00Z h=12")
		s.resume(1)
		s.at("12:10", "")
		if s.started[1].IsCancelled() || s.Config.Status.Requests[0].Waiting == "" || len(s.prunable()) > 0 {
			t.Fatalf("the resume should wait, and keep its run: %+v", s.Config.Status.Requests)
		}
		latest := "mended"
		if s.fail(2); newerSuccess {
			latest = "twelve"
			s.succeed(2, model(latest))
		}
		s.expect("schedule 11:00:00Z h=11")
		if newerSuccess {
			f.expectAfter(s, 2, "h=12 m=twelve")
		}
		s.succeed(3, model("mended"))
		s.expect("")
		f.expectAfter(s, 3, "h=11 m=mended")
		f.expect("")
		if got := s.Config.Status.LatestSucceeded.Outputs["model"]; got != latest {
			t.Errorf("the latest model is %q, want %q", got, latest)
		}
	}
}

func TestARequestIsAnsweredOnceEvenIfSuspended(t *testing.T) {
	s := newScene(t, hourlySchedule+takesHour+"suspend: true")
	s.request("now", v1alpha1.RunRequest{Params: parsed[[]v1alpha1.RunParam](t, "[{name: given, value: '[[Index]]'}]")})
	s.at("12:30", "manual now h=12 given=[[Index]]")
	s.at("12:31", "")

	// As after a restore from a backup.
	s.Config.UID, s.Config.Status = "another", v1alpha1.RunConfigurationStatus{}
	s.expect("")
	if got := s.Config.Status.Requests[0].Error; !strings.Contains(got, "its uid") {
		t.Errorf("the request has the error %q", got)
	}
}

func TestPlanBackfill(t *testing.T) {
	config := newScene(t, "triggers: {schedules: [{cron: '30 1 * * *', timeZone: Europe/London}]}").Config
	plan := func(from, to string) (string, error) {
		times, err := PlanBackfill(config, &v1alpha1.Backfill{From: metav1.NewTime(utc(t, from+" 00:00:00")), To: metav1.NewTime(utc(t, to+" 00:00:00"))}, utc(t, "2030-01-01 00:00:00"))
		var texts []string
		for _, planned := range times {
			texts = append(texts, planned.Format(time.RFC3339))
		}
		return strings.Join(texts, " "), err
	}
	const acrossTheChange = "2029-03-24T01:30:00Z 2029-03-25T02:00:00+01:00 2029-03-26T01:30:00+01:00"
	if got, err := plan("2029-03-24", "2029-03-27"); got != acrossTheChange {
		t.Errorf("got %s, %v", got, err)
	}
	for to, want := range map[string]string{"2029-12-31": "over 1000 scheduled times", "2019-01-01": "an end that is not before it", "2020-01-01": "no scheduled time"} {
		if _, err := plan("2020-01-01", to); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("to %s: got %v, want %q", to, err, want)
		}
	}
}

func TestAStepInTheDayMeetsTheWeekday(t *testing.T) {
	for cron, want := range map[string]string{"0 9 */2 * MON": "2030-01-07", "0 0 9 */2 * MON": "2030-01-07", "0 9 3 * MON": "2030-01-03", "0 9 2 * */2": "2030-02-02"} {
		times, err := parseSchedule(v1alpha1.Schedule{Cron: cron})
		if got := times.next(utc(t, "2030-01-01 10:00:00")).Format(time.DateOnly); err != nil || got != want {
			t.Errorf("%s is next on %s, want %s (%v)", cron, got, want, err)
		}
	}
}

// prunable returns the runs beyond the history that the RunConfiguration itself does not need.
func (s *scene) prunable() []*v1beta1.CustomRun {
	return slices.DeleteFunc(BeyondHistory(s.Config, s.started), func(run *v1beta1.CustomRun) bool {
		return Needs(s.Config, run) || slices.Contains(AwaitedResumes(s.Config), run.Name)
	})
}

func TestASuccessWithoutTheOutputHoldsUpNoOther(t *testing.T) {
	s := newScene(t, hourlySchedule+takesHour)
	f := s.follower()
	s.backfill("b", "08:00", "09:00")
	s.expect("backfill 08:00:00Z h=08")
	s.succeed(1)
	s.expect("backfill 09:00:00Z h=09")
	// So far, the follower may have misspelt the output.
	if f.expect(""); slices.Contains(f.events, EventRunSkipped) {
		t.Error("it skipped a success for an output that none has had")
	}
	s.succeed(2, model("nine"))
	s.expect("")
	f.expectAfter(s, 2, "h=09 m=nine")
	if !slices.Contains(f.events, EventRunSkipped) {
		t.Errorf("the events are %v", f.events)
	}
}

func TestABackfillDoesNotHideThatTheLatestRunFailed(t *testing.T) {
	s := newScene(t, hourlySchedule+takesHour)
	s.at("11:00", "schedule 11:00:00Z h=11")
	s.fail(1)
	s.backfill("b", "07:00", "07:00")
	s.expect("backfill 07:00:00Z h=07")
	s.succeed(2)
	s.expect("")
	if got := s.Config.Status.LatestFinished; got.Number != 1 {
		t.Errorf("the latest finished run is %+v", got)
	}
}

func TestATimeThatWasBackfilledWhileSuspendedDoesNotStartAgain(t *testing.T) {
	for catchUp, afterwards := range map[string]string{"latest": "", "all": "schedule 11:00:00Z h=11", "all\nstartingDeadline: 2h": ""} {
		spec := hourlySchedule + takesHour + "catchUp: " + catchUp
		s := newScene(t, spec+"\nsuspend: true")
		s.expect("")
		s.now = utc(t, "2030-01-01 13:00:00")
		s.backfill("b", "12:00", "13:00")
		s.expect("backfill 12:00:00Z h=12")
		s.succeed(1)
		s.expect("backfill 13:00:00Z h=13")
		s.edit(spec)
		s.at("13:30", afterwards)
		if skipped := slices.Contains(s.events, EventRunSkipped); skipped != (afterwards == "") {
			t.Errorf("under %s, the events are %v", catchUp, s.events)
		}
		s.at("14:00", "schedule 14:00:00Z h=14")
	}
}

func TestAFollowerOfAManualRunIsForItsTime(t *testing.T) {
	s := newScene(t, hourlySchedule+takesHour)
	f := s.follower()
	s.request("now", v1alpha1.RunRequest{})
	s.at("10:50", "manual now h=10")
	s.succeed(1, model("m"))
	s.expect("")
	f.now = utc(t, "2030-01-01 11:10:00")
	f.expectAfter(s, 1, "h=10 m=m")
}
