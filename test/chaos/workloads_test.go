package chaos

import (
	"os"
	"strings"

	"weft.dev/weft/test/harness"
)

// workload is a file of testdata, and what must hold for its runs. The file's last document is the run,
// and those before it are definitions of its own.
type workload struct {
	file string
	// fails is set if an undisturbed run does not succeed.
	fails bool
	// after gives a task the one that must have succeeded before it.
	after       map[string]string
	parallelism int
	finally     string
	// locked is a task that takes the namespace's Semaphore.
	locked string
	// spareRetries is set if the outcome stays the same when a child is lost.
	spareRetries bool
	// stop is a spec.status that the test gives the run once its first pod is running.
	stop string
}

// lockLimit is that of the Semaphore in shared.yaml.
const lockLimit = 2

var (
	fanOut  = &workload{file: "fan-out", after: map[string]string{"load": "list", "flaky": "load"}, parallelism: 2, finally: "tidy", spareRetries: true}
	locking = &workload{file: "locks", locked: "write", spareRetries: true}

	workloads = []*workload{
		fanOut,
		locking,
		{file: "managedjob", after: map[string]string{"backup-send": "backup-dump"}, spareRetries: true},
		{file: "exithandler", after: map[string]string{"second": "first"}, finally: "handler"},
		{file: "pipelineloop", after: map[string]string{"report": "visit"}, parallelism: 2, spareRetries: true},
		{file: "cancelled", fails: true, finally: "tidy", stop: "RunCancelled"},
		{file: "failing", fails: true, finally: "tidy"},
		{file: "pipeline", after: map[string]string{"second": "first"}, finally: "tidy", spareRetries: true},
		{file: "keptn", spareRetries: true},
		{file: "break", parallelism: 1, spareRetries: true},
		{file: "sequencer", after: map[string]string{"install": "near"}},
		{file: "kfppipeline", after: map[string]string{"train": "prepare"}, spareRetries: true},
		{file: "kfptask", after: map[string]string{"train": "prepare"}, spareRetries: true},
		{file: "missing-secret", fails: true, locked: "unstarted", finally: "tidy"},
		{file: "out-of-memory", finally: "tidy", spareRetries: true},
		{file: "hand-over", after: map[string]string{"use": "count"}, spareRetries: true},
		{file: "stopped-parent", fails: true, finally: "tidy", stop: "StoppedRunFinally"},
		{file: "runconfiguration", after: map[string]string{"second": "first"}, spareRetries: true},
	}
)

// readObjects reads a file of testdata, with a name in the place of each NAME.
func readObjects(file, name string) (harness.Objects, error) {
	text, err := os.ReadFile("testdata/" + file + ".yaml")
	if err != nil {
		return nil, err
	}
	return harness.Parse(strings.ReplaceAll(string(text), "NAME", name))
}

// tasks lists the names that its checks depend on.
func (w *workload) tasks() []string {
	var names []string
	for later, earlier := range w.after {
		names = append(names, later, earlier)
	}
	for _, name := range []string{w.finally, w.locked} {
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}
