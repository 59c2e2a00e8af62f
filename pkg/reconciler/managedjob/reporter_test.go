package managedjob

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

var (
	noon    = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	nightly = &jobprogress.Object{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "nightly", UID: "first"}}
)

type observed struct {
	*reporter
	t        *testing.T
	events   chan string
	registry *prometheus.Registry
}

func observe(t *testing.T) observed {
	t.Helper()
	recorder, registry := record.NewFakeRecorder(20), prometheus.NewRegistry()
	return observed{newReporter(recorder, registry), t, recorder.Events, registry}
}

func (o observed) see(jobs ...jobprogress.Job) {
	o.progress(nightly, "run", jobprogress.Workflow{Groups: []jobprogress.Group{{Name: "g", Jobs: jobs}}})
}

// expect compares the reasons of the new events, then every series. A histogram's value is its count.
func (o observed) expect(want string) {
	o.t.Helper()
	got := []string{}
	for len(o.events) > 0 {
		got = append(got, strings.Fields(<-o.events)[1])
	}
	families, err := o.registry.Gather()
	if err != nil {
		o.t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			value := series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
			got = append(got, fmt.Sprintf("%s=%v", strings.TrimPrefix(family.GetName(), "managedjob_"), value))
		}
	}
	if diff := cmp.Diff(strings.Fields(want), got); diff != "" {
		o.t.Errorf("the report differs (-want +got):\n%s", diff)
	}
}

func job(name string, status v1beta1.Status) jobprogress.Job {
	j := jobprogress.Job{Name: name, Status: status, Launched: noon}
	if status.Final() {
		j.Ended = noon.Add(time.Hour)
	}
	return j
}

func TestEachJobIsReportedOnce(t *testing.T) {
	o := observe(t)
	for range 2 {
		o.see(job("a", v1beta1.Running), job("b", v1beta1.Running), jobprogress.Job{Name: "c", Status: v1beta1.Pending})
	}
	o.expect("Created Running Created Running active_jobs=2 jobs_created_total=2")
	for range 2 {
		o.see(job("a", v1beta1.Succeeded), job("b", v1beta1.Failed), jobprogress.Job{Name: "c", Status: v1beta1.Aborted})
	}
	o.expect("Completed Failed active_jobs=0 jobs_created_total=2 jobs_failed_total=1 jobs_succeeded_total=1")
}

func TestANewLeaderRepeatsNothing(t *testing.T) {
	o := observe(t)
	o.setLeaderSince(noon.Add(time.Minute))
	o.see(job("a", v1beta1.Succeeded))
	o.expect("Completed active_jobs=0 jobs_succeeded_total=1")
}

func TestSeriesAreFedAndGoWithTheirWorkflow(t *testing.T) {
	o := observe(t)
	o.see(job("a", v1beta1.Running))
	o.recordPass(nightly, time.Second)
	o.expect("Created Running active_jobs=1 jobs_created_total=1 reconciliation_duration_seconds=1")
	o.forget(types.NamespacedName{Namespace: "team", Name: "nightly"})
	o.expect("")
}
