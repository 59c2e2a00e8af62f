package bench

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"testing"
	"time"
)

var (
	reportFile = flag.String("report", "", "The JSON file to add the figures to.")
	quick      = flag.Bool("quick", false, "Measure once, at smaller sizes.")
)

// report is the content of bench.json.
type report struct {
	Figures []figure `json:"figures"`
}

type figure struct {
	Name  string  `json:"name"`
	Unit  string  `json:"unit"`
	Value float64 `json:"value"`
	// Samples are given where Value is the median of several.
	Samples []float64 `json:"samples,omitempty"`
}

// readReport gives what earlier stages have measured.
func readReport(b *testing.B) report {
	b.Helper()
	if *reportFile == "" {
		b.Skip("-report is not set; make bench sets it")
	}
	var r report
	data, err := os.ReadFile(*reportFile)
	if !errors.Is(err, fs.ErrNotExist) {
		must(b, err)
		must(b, json.Unmarshal(data, &r))
	}
	return r
}

// record stores the median of some samples at once, so that a later failure loses nothing.
func record(b *testing.B, name, unit string, samples ...float64) {
	b.Helper()
	f := figure{Name: name, Unit: unit, Value: rounded(quantile(samples, 0.5))}
	if len(samples) > 1 {
		for _, sample := range samples {
			f.Samples = append(f.Samples, rounded(sample))
		}
	}
	r := readReport(b)
	r.Figures = append(slices.DeleteFunc(r.Figures, func(old figure) bool { return old.Name == name }), f)
	data, err := json.MarshalIndent(r, "", "  ")
	must(b, err)
	must(b, os.WriteFile(*reportFile, append(data, '\n'), 0o600))
	fmt.Printf("%-52s %12.7g %s\n", name, f.Value, unit)
}

func recordLatency(b *testing.B, name string, took []time.Duration) {
	b.Helper()
	record(b, name+"/median", "ms", millis(quantile(took, 0.5)))
	record(b, name+"/p99", "ms", millis(quantile(took, 0.99)))
}

// quantile is by nearest rank.
func quantile[T float64 | time.Duration](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(q*float64(len(samples))))-1]
}

func rounded(value float64) float64 { return math.Round(value*1000) / 1000 }

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func mebibytes[T uint64 | float64](bytes T) float64 { return float64(bytes) / (1 << 20) }

// sized chooses between make bench and make bench-quick.
func sized(full, small int) int {
	if *quick {
		return small
	}
	return full
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
