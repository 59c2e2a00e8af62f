package ui

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/core/plain"
)

// plot is a chart with two axes, in the pixels of pages/parts.html.
type plot struct {
	XLabel, YLabel string
	XTicks, YTicks []tick
	Points         []point
	// Line joins the points, and is empty for a scatter plot.
	Line string
}

type tick struct {
	At    float64
	Label string
}

type point struct {
	X, Y     float64
	Tip, URL string
}

const plotLeft, plotRight, plotTop, plotBottom = 64, 500, 12, 262

// newPlot takes points in their own units. If names is set, an X is an index into it.
func newPlot(xLabel, yLabel string, points []point, names []string) *plot {
	p := &plot{XLabel: plain.Text(xLabel), YLabel: plain.Text(yLabel), Points: points}
	xs, ys := make([]float64, len(points)), make([]float64, len(points))
	for i, at := range points {
		xs[i], ys[i] = at.X, at.Y
	}
	var toX, toY func(float64) float64
	p.XTicks, toX = axis(xs, plotLeft, plotRight)
	p.YTicks, toY = axis(ys, plotBottom, plotTop)
	if names != nil {
		const mostTicks, longest = 6, 11
		toX, p.XTicks = func(x float64) float64 { return plotLeft + (x+0.5)*(plotRight-plotLeft)/float64(len(names)) }, nil
		for i := 0; i < len(names); i += (len(names) + mostTicks - 1) / mostTicks {
			p.XTicks = append(p.XTicks, tick{toX(float64(i)), plain.Clip(plain.Text(names[i]), longest)})
		}
	}
	for i := range points {
		points[i].X, points[i].Y = math.Round(toX(points[i].X)), math.Round(toY(points[i].Y))
	}
	return p
}

// axis returns round ticks that cover the values, and the function that places a value.
func axis(values []float64, from, to float64) (ticks []tick, place func(float64) float64) {
	// Beyond this a difference could overflow. Such a value is drawn at the edge.
	const largest = 1e300
	low, high := max(slices.Min(values), -largest), min(slices.Max(values), largest)
	if margin := max(math.Abs(high), 1e-300) * 1e-9; high-low <= margin {
		low, high = low-max(math.Abs(low), 1)/2, high+max(math.Abs(high), 1)/2
	}
	step := math.Pow(10, math.Floor(math.Log10((high-low)/5)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 6 {
			step *= factor
		}
	}
	first, last := math.Floor(low/step), math.Ceil(high/step)
	place = func(value float64) float64 {
		return from + (to-from)*(min(max(value, low), high)/step-first)/(last-first)
	}
	for i := 0.0; i <= last-first; i++ {
		ticks = append(ticks, tick{math.Round(from + (to-from)*i/(last-first)), strconv.FormatFloat((first+i)*step, 'g', 10, 64)})
	}
	return ticks, place
}

func (p *plot) joinPoints() {
	var line strings.Builder
	for _, at := range p.Points {
		fmt.Fprintf(&line, "%g,%g ", at.X, at.Y)
	}
	p.Line = line.String()
}
