package compat

import (
	"strings"
	"testing"

	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// managedJobSamples holds what each of the original's samples must do, by the name of its ManagedJob.
var managedJobSamples = map[string]struct {
	// waits lists the jobs that each job waits for, and together those that start at once.
	waits    map[string]string
	together string
	prints   map[string]string
}{
	"managedjob-sample": {
		waits: map[string]string{
			"first-group-first-job":       "",
			"first-group-second-job":      "first-group-first-job",
			"first-group-second-half-job": "first-group-second-job",
			"second-group-third-job":      "",
			"second-group-fourth-job":     "second-group-third-job",
			"third-group-fifth-job":       "first-group-second-half-job second-group-fourth-job",
		},
		together: "first-group-first-job second-group-third-job",
		prints:   map[string]string{"third-group-fifth-job": "Hello world!"},
	},
	"hello-world": {
		waits:  map[string]string{"hello-group-say-hello": "", "hello-group-say-goodbye": "hello-group-say-hello"},
		prints: map[string]string{"hello-group-say-goodbye": "Goodbye, World!"},
	},
	"parallel-demo": {
		waits: map[string]string{
			"preparation-prepare":   "",
			"processing-process-1":  "preparation-prepare",
			"processing-process-2":  "preparation-prepare",
			"processing-process-3":  "preparation-prepare",
			"finalization-finalize": "processing-process-1 processing-process-2 processing-process-3",
		},
		together: "processing-process-1 processing-process-2 processing-process-3",
		prints:   map[string]string{"finalization-finalize": "batch-001"},
	},
	"comprehensive-demo": {
		waits: map[string]string{
			"setup-group-init-job":                 "",
			"setup-group-validate-config":          "setup-group-init-job",
			"parallel-workers-worker-alpha":        "setup-group-validate-config",
			"parallel-workers-worker-beta":         "setup-group-validate-config",
			"parallel-workers-worker-gamma":        "setup-group-validate-config",
			"aggregation-group-aggregate-results":  "parallel-workers-worker-alpha parallel-workers-worker-beta parallel-workers-worker-gamma",
			"notification-group-send-notification": "aggregation-group-aggregate-results",
		},
		together: "parallel-workers-worker-alpha parallel-workers-worker-beta parallel-workers-worker-gamma",
		prints: map[string]string{
			"setup-group-init-job":                 "hello-world-demo",
			"parallel-workers-worker-alpha":        "Mode: parallel",
			"aggregation-group-aggregate-results":  "mounted from a ConfigMap",
			"notification-group-send-notification": "API Key available: yes",
		},
	},
}

func TestManagedJobCorpus(t *testing.T) {
	t.Parallel()
	eachCorpusFile(t, "managedjob", func(t *testing.T, file *corpusFile) {
		t.Helper()
		w := newManagedJobWorld(t)
		name := w.Apply(file.Text).Name(v1beta1.Kind)
		want, known := managedJobSamples[name]
		if !known {
			file.CannotRun("the test does not know what it should do")
		}
		w.await(name, v1beta1.Succeeded)
		jobs := w.Children(name)
		w.expectOrder(jobs, want.waits)
		for path := range strings.FieldsSeq(want.together) {
			for other := range strings.FieldsSeq(want.together) {
				if jobs[other][0].TaskRun.Status.CompletionTime.Before(&jobs[path][0].CreationTimestamp) {
					t.Errorf("%s began only after %s had ended", path, other)
				}
			}
		}
		for path, text := range want.prints {
			w.expectPrinted(jobs[path][0], text)
		}
	})
}
