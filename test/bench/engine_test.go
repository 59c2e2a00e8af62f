package bench

import (
	"os/exec"
	"regexp"
	"strconv"
	"testing"
)

var engineLine = regexp.MustCompile(`(?m)^BenchmarkEngine/(\S+)\s.*\s([\d.]+) events/s`)

// BenchmarkEngineAlone adds the figures of the engine's own benchmark, on one core.
func BenchmarkEngineAlone(b *testing.B) {
	readReport(b)
	output, err := exec.CommandContext(b.Context(), "go", "test", "-run", "^$", "-bench", "^BenchmarkEngine$", "-cpu", "1", "../../internal/core/engine").CombinedOutput()
	lines := engineLine.FindAllStringSubmatch(string(output), -1)
	if err != nil || len(lines) == 0 {
		b.Fatalf("the engine's benchmark gave no figures: %v\n%s", err, output)
	}
	for _, line := range lines {
		rate, err := strconv.ParseFloat(line[2], 64)
		must(b, err)
		record(b, "engine/"+line[1], "events/s", rate)
	}
}
