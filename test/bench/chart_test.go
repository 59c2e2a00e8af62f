package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const orange, blue = "#b35806", "#2166ac"

// BenchmarkChart draws the cost of a node against the size of its run, from the figures of BenchmarkScale.
func BenchmarkChart(b *testing.B) {
	wall, cpu := series{label: "Wall time", colour: orange}, series{label: "Weft's CPU", colour: blue}
	c := chart{title: "Milliseconds for each node", axis: "Nodes in the run"}
	for _, size := range scaleSizes {
		c.ticks = append(c.ticks, strconv.Itoa(size))
		wall.values = append(wall.values, figureNamed(b, scaleFigure(size, "wall")))
		cpu.values = append(cpu.values, figureNamed(b, scaleFigure(size, "Weft's CPU")))
	}
	c.write(b, "cost.svg", wall, cpu)
}

// BenchmarkGainChart adds a task's own length to what BenchmarkPods measured for each task of a chain.
func BenchmarkGainChart(b *testing.B) {
	native, pooled := 1/figureNamed(b, "pods/chain/Pipeline/rate"), 1/figureNamed(b, "pods/chain/workers/rate")
	gain := series{label: "Workers", colour: blue}
	c := chart{title: "Times as fast as a native Pipeline, on a chain of 100", axis: "Seconds that a task works"}
	for _, length := range []float64{0, 0.1, 0.3, 1, 3, 10, 60} {
		c.ticks = append(c.ticks, fmt.Sprint(length))
		gain.values = append(gain.values, (length+native)/(length+pooled))
	}
	c.write(b, "gain.svg", gain)
}

func figureNamed(b *testing.B, name string) float64 {
	b.Helper()
	figures := readReport(b).Figures
	at := slices.IndexFunc(figures, func(f figure) bool { return f.Name == name })
	if at < 0 {
		b.Fatalf("%s has no figure %q; run the stage that measures it first", *reportFile, name)
	}
	return figures[at].Value
}

type chart struct {
	title, axis string
	ticks       []string
}

// series has a value for each of a chart's ticks.
type series struct {
	label, colour string
	values        []float64
}

func (c chart) write(b *testing.B, file string, lines ...series) {
	b.Helper()
	const left, right, top, bottom = 70, 500, 40, 240
	most := 0.0
	for _, s := range lines {
		most = max(most, slices.Max(s.values))
	}
	step := math.Ceil(most / 4)
	x := func(i int) int { return left + 20 + i*(right-left-40)/(len(c.ticks)-1) }
	y := func(value float64) float64 { return bottom - value/(4*step)*(bottom-top) }

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 600 290" width="600" font-family="sans-serif" font-size="13" text-anchor="middle">`)
	draw(`<rect width="600" height="290" fill="white"/>`)
	draw(`<text x="%d" y="20" text-anchor="start">%s</text>`, left-30, c.title)
	for value := 0.0; value <= 4*step; value += step {
		draw(`<path d="M%d %.1fH%d" stroke="#ddd"/><text x="%d" y="%.1f" text-anchor="end">%g</text>`, left, y(value), right, left-8, y(value)+4, value)
	}
	for i, tick := range c.ticks {
		draw(`<text x="%d" y="%d">%s</text>`, x(i), bottom+18, tick)
	}
	draw(`<text x="%d" y="%d">%s</text>`, (left+right)/2, bottom+40, c.axis)
	for _, s := range lines {
		var points []string
		for i, value := range s.values {
			points = append(points, fmt.Sprintf("%d,%.1f", x(i), y(value)))
			draw(`<circle cx="%d" cy="%.1f" r="3" fill="%[3]s"/><text x="%[1]d" y="%.1[4]f" fill="%[3]s">%.1[5]f</text>`, x(i), y(value), s.colour, y(value)-8, value)
		}
		draw(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, strings.Join(points, " "), s.colour)
		draw(`<text x="%d" y="%.1f" fill="%s" text-anchor="start">%s</text>`, right+5, y(s.values[len(s.values)-1])+4, s.colour, s.label)
	}
	draw(`</svg>`)
	must(b, os.WriteFile("../../docs/operate/"+file, []byte(svg.String()), 0o600))
}
