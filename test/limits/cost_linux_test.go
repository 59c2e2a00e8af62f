package limits_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	mostMemory = 512 << 20
	longestRun = time.Minute
)

// capped runs one test in a process of its own, which the kernel denies more than mostMemory, and ends after longestRun of CPU.
func capped(b *testing.B, test string, env ...string) (*os.ProcessState, string) {
	b.Helper()
	script := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec "$@"`, mostMemory>>10, longestRun/time.Second)
	command := exec.CommandContext(b.Context(), "sh", "-c", script, "sh", os.Args[0], "-test.v", "-test.run", test) //nolint:gosec // this very binary
	command.Env = append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	if command.ProcessState == nil {
		b.Fatal(err)
	}
	return command.ProcessState, string(output)
}

// BenchmarkRefusal reports what each refusal costs a new process, its start and the making of the input included.
func BenchmarkRefusal(b *testing.B) {
	if _, output := capped(b, "^TestExceedTheCap$", "WEFT_EXCEED_CAP=1"); !strings.Contains(output, "fatal error") || !strings.Contains(output, "memory") {
		b.Fatalf("the cap does not hold on this machine:\n%.500s", output)
	}
	for _, r := range refusals {
		b.Run(r.name, func(b *testing.B) { measure(b, "TestRefusedByName/"+strings.ReplaceAll(r.name, " ", "_"), time.Second) })
	}
	// This limit is reached only by writing all of it. Its values fill half of the cap, so Go has to be told of that.
	b.Run("journal", func(b *testing.B) {
		measure(b, "TestFullJournalIsLoadedAndRefused", longestRun, "WEFT_FULL_SIZE=1", "GOMEMLIMIT=400MiB")
	})
}

func measure(b *testing.B, test string, mostTime time.Duration, env ...string) {
	b.Helper()
	for b.Loop() {
		state, output := capped(b, "^"+strings.ReplaceAll(test, "/", "$/^")+"$", env...)
		spent := state.UserTime() + state.SystemTime()
		peak := state.SysUsage().(*syscall.Rusage).Maxrss >> 10
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(spent.Seconds(), "CPU-s")
		b.ReportMetric(float64(peak), "peak-MiB")
		// The kernel lets through the one mapping that crosses the cap, so the peak is checked too.
		if !strings.Contains(output, "--- PASS: "+test) || spent > mostTime || peak > mostMemory>>20 {
			b.Errorf("%v after %v of CPU and %d MiB:\n%.600s", state, spent, peak, output)
		}
	}
}

func TestExceedTheCap(t *testing.T) {
	if os.Getenv("WEFT_EXCEED_CAP") == "" {
		t.Skip("BenchmarkRefusal runs this, to see it die")
	}
	var held [][]byte
	for range mostMemory >> 20 {
		held = append(held, make([]byte, 1<<20))
	}
	runtime.KeepAlive(held)
	t.Error("the allocation succeeded")
}
