package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

// BenchmarkChart draws the cost of a node against the size of its run, from the figures of BenchmarkScale.
func BenchmarkChart(b *testing.B) {
	const left, right, top, bottom = 70, 500, 40, 240
	figures := readReport(b).Figures
	series := []struct {
		label, figure, colour string
		values                []float64
	}{{label: "Wall time", figure: "wall", colour: "#b35806"}, {label: "Weft's CPU", figure: "Weft's CPU", colour: "#2166ac"}}
	most := 0.0
	for i, s := range series {
		for _, size := range scaleSizes {
			name := scaleFigure(size, s.figure)
			at := slices.IndexFunc(figures, func(f figure) bool { return f.Name == name })
			if at < 0 {
				b.Fatalf("%s has no figure %q; run the stage scale first", *reportFile, name)
			}
			series[i].values, most = append(series[i].values, figures[at].Value), max(most, figures[at].Value)
		}
	}
	step := math.Ceil(most / 4)
	x := func(i int) int { return left + 20 + i*(right-left-40)/(len(scaleSizes)-1) }
	y := func(value float64) float64 { return bottom - value/(4*step)*(bottom-top) }

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 600 290" width="600" font-family="sans-serif" font-size="13" text-anchor="middle">`)
	draw(`<rect width="600" height="290" fill="white"/>`)
	draw(`<text x="%d" y="20" text-anchor="start">Milliseconds for each node</text>`, left-30)
	for value := 0.0; value <= 4*step; value += step {
		draw(`<path d="M%d %.1fH%d" stroke="#ddd"/><text x="%d" y="%.1f" text-anchor="end">%g</text>`, left, y(value), right, left-8, y(value)+4, value)
	}
	for i, size := range scaleSizes {
		draw(`<text x="%d" y="%d">%d</text>`, x(i), bottom+18, size)
	}
	draw(`<text x="%d" y="%d">Nodes in the run</text>`, (left+right)/2, bottom+40)
	for _, s := range series {
		var points []string
		for i, value := range s.values {
			points = append(points, fmt.Sprintf("%d,%.1f", x(i), y(value)))
			draw(`<circle cx="%d" cy="%.1f" r="3" fill="%[3]s"/><text x="%[1]d" y="%.1[4]f" fill="%[3]s">%.1[5]f</text>`, x(i), y(value), s.colour, y(value)-8, value)
		}
		draw(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, strings.Join(points, " "), s.colour)
		draw(`<text x="%d" y="%.1f" fill="%s" text-anchor="start">%s</text>`, right+5, y(s.values[len(s.values)-1])+4, s.colour, s.label)
	}
	draw(`</svg>`)
	must(b, os.WriteFile("../../docs/cost.svg", []byte(svg.String()), 0o600))
}
