package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/test/harness"
)

var benchStores = []struct{ name, url string }{{"claim", `""`}, {"registry", testRegistry}}

// BenchmarkDataOverhead runs a chain in which every other task has an input and an output. It compares the means of the
// two kinds, from launch to end by the journal.
func BenchmarkDataOverhead(b *testing.B) {
	const pairs = 9
	for _, store := range benchStores {
		b.Run(store.name, func(b *testing.B) {
			for b.Loop() {
				ns, work := benchNamespace(b), shell("date >>file")
				spec := "artifactStore: " + store.url + "\ntasks:\n  - {name: with-0, outputs: [{name: out, workspace: data}], " + work + "}"
				for i := 1; i <= pairs; i++ {
					spec += fmt.Sprintf(`
  - {name: plain-%d, runAfter: [with-%d], taskSpec: {steps: [{image: busybox, script: date >>/tmp/file}]}}
  - {name: with-%[1]d, runAfter: [plain-%[1]d], inputs: [{workspace: data, from: $(tasks.with-%[2]d.results.out)}], outputs: [{name: out, workspace: data}], %s}`, i, i-1, work)
				}
				launched, took := map[string]engine.Millis{}, map[string]engine.Millis{}
				for _, record := range recordsOf(b, ns, ns.SucceededCustomRun(startGraph(ns, spec))) {
					if kind, _, _ := strings.Cut(record.Node, "-"); record.Type == engine.Launched {
						launched[record.Node] = record.At
					} else if record.Type == engine.Ended && record.Node != "" && record.Node != "with-0" {
						took[kind] += record.At - launched[record.Node]
					}
				}
				for kind, times := range took {
					b.ReportMetric(float64(times)/pairs/1000, "s/"+kind)
				}
			}
		})
	}
}

// BenchmarkDataSpeed passes random base64 text from one task to another. The producer first times tar | gzip -1 on it.
func BenchmarkDataSpeed(b *testing.B) {
	const block = "head -c 786432 /dev/urandom | base64 | head -c 1048576 >/tmp/block; mkdir out; "
	oneFile := func(mebibytes int) string {
		return fmt.Sprintf("for i in $(seq %d); do cat /tmp/block; done >out/file", mebibytes)
	}
	smallFiles := func(count int) string {
		return fmt.Sprintf(`for i in $(seq %d); do mkdir out/$i; awk -v dir=out/$i 'NR <= 13000 { file = dir "/" int((NR - 1) / 13); print >file; if (NR %% 13 == 0) close(file) }' /tmp/block; done`, count/1000)
	}
	for _, store := range benchStores {
		for _, c := range []struct{ name, create string }{
			{"100MiB", oneFile(100)}, {"1GiB", oneFile(1024)}, {"5000files", smallFiles(5000)}, {"50000files", smallFiles(50000)}, {"500000files", smallFiles(500000)},
		} {
			b.Run(store.name+"/"+c.name, func(b *testing.B) {
				for b.Loop() {
					ns, peak := benchNamespace(b), watchPeakMemory(b, data.Launcher, data.Transfer, data.AgentFile)
					run := ns.SucceededCustomRun(startGraph(ns, "artifactStore: "+store.url+`
tasks:
  - name: make
    outputs: [{name: out, workspace: data, path: out}]
    `+shell(block+c.create+"; echo created; tar c out | gzip -1 >tar.gz; echo zipped; rm tar.gz; echo ended", "name: work")+`
  - {name: use, inputs: [{workspace: data, from: $(tasks.make.results.out)}], `+shell("echo began", "name: work")+"}"))
					children := ns.Children(run.Name)
					producer, consumer := children["make"][0].TaskRun.Status.PodName, children["use"][0].TaskRun.Status.PodName
					report := func(unit string, from, to time.Time) { b.ReportMetric(to.Sub(from).Seconds(), unit) }
					report("s/tar-gzip", loggedAt(b, ns, producer, "work", "created"), loggedAt(b, ns, producer, "work", "zipped"))
					report("s/out", loggedAt(b, ns, producer, "work", "ended"), loggedAt(b, ns, producer, data.OutputsStep, "stored output"))
					report("s/in", firstStepBegan(b, ns, consumer), loggedAt(b, ns, consumer, "work", "began"))
					b.ReportMetric(peak(), "MiB/agent")
				}
			})
		}
	}
}

// BenchmarkDataHandOvers has 200 tasks of one run hand over 1 MiB each. Restart the controller first, as its peak never falls.
func BenchmarkDataHandOvers(b *testing.B) {
	for b.Loop() {
		ns, peak := benchNamespace(b), watchPeakMemory(b, "/ko-app/controller")
		ns.SucceededCustomRun(startGraph(ns, `
tasks:
  - name: each
    forEach: {range: {to: 200}}
    parallelism: 25
    largeResults: [text]
    taskSpec:
      results: [{name: text}]
      steps: [{image: busybox, script: "head -c 786432 /dev/urandom | base64 | head -c 1048000 >$(results.text.path)"}]`))
		b.ReportMetric(peak(), "MiB/controller")
	}
}

func loggedAt(b *testing.B, ns *harness.Namespace, pod, step, text string) time.Time {
	b.Helper()
	log, err := ns.Kube.CoreV1().Pods(ns.Name).GetLogs(pod, &corev1.PodLogOptions{Container: "step-" + step, Timestamps: true}).DoRaw(b.Context())
	ns.Check(err)
	line := regexp.MustCompile(`(?m)^(\S+) ` + text).FindSubmatch(log)
	if line == nil {
		b.Fatalf("step %s did not log %q:\n%s", step, text, log)
	}
	at, err := time.Parse(time.RFC3339Nano, string(line[1]))
	ns.Check(err)
	return at
}

// firstStepBegan reads the time that Tekton's entrypoint left. That in the TaskRun's status is cut to seconds.
func firstStepBegan(b *testing.B, ns *harness.Namespace, name string) time.Time {
	b.Helper()
	pod, err := ns.Kube.CoreV1().Pods(ns.Name).Get(b.Context(), name, metav1.GetOptions{})
	ns.Check(err)
	at := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == "step-"+data.InputsStep })
	var results []struct{ Value time.Time }
	ns.Check(json.Unmarshal([]byte(pod.Status.ContainerStatuses[at].State.Terminated.Message), &results))
	return results[0].Value
}

var peakResident = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// watchPeakMemory follows the processes of some programs, which on the test cluster are this machine's. peak ends that, and
// returns the most MiB that one had resident.
func watchPeakMemory(b *testing.B, programs ...string) (peak func() float64) {
	b.Helper()
	stop, most := make(chan struct{}), make(chan int)
	go func() {
		for kibibytes := 0; ; {
			processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is sound
			for _, process := range processes {
				commandLine, _ := os.ReadFile(process + "/cmdline") // it may have ended
				if program, _, _ := bytes.Cut(commandLine, []byte{0}); slices.Contains(programs, string(program)) {
					status, _ := os.ReadFile(process + "/status")
					for _, match := range peakResident.FindAllSubmatch(status, 1) {
						resident, _ := strconv.Atoi(string(match[1]))
						kibibytes = max(kibibytes, resident)
					}
				}
			}
			select {
			case <-stop:
				most <- kibibytes
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() float64 {
		close(stop)
		return float64(<-most) / 1024
	}
}
