package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	columnGap, rowGap = 56, 14
	margin            = 3
)

type edge struct {
	Path              string
	Critical, Finally bool
}

// slot is a place in a column: a card's, or a lane for the edges that pass from an earlier card to later ones.
type slot struct {
	card   *card
	isLane bool
	// sourceY is the mean y of the edges that lead to it. Ordering by it keeps crossings few.
	sourceY int
}

// layOut places the cards in columns, left to right, and routes each edge between cards, never behind one.
func (g *graph) layOut(columnCount int) {
	reach := map[*card]int{}
	for _, c := range g.Cards {
		for _, l := range c.after {
			reach[l.from] = max(reach[l.from], c.column)
		}
	}
	columns := make([][]slot, columnCount)
	for _, c := range g.Cards {
		columns[c.column] = append(columns[c.column], slot{card: c})
		for passed := c.column + 1; passed < reach[c]; passed++ {
			columns[passed] = append(columns[passed], slot{card: c, isLane: true})
		}
	}
	for _, column := range columns {
		g.Height = max(g.Height, heightOf(column)+2*margin)
	}
	g.Width = left(columnCount) - columnGap + margin

	// levels has the y of a card's outgoing edge in its own column, and in each that it passes.
	levels := map[*card][]int{}
	for i, column := range columns {
		for j, s := range column {
			sources := s.card.after
			if s.isLane {
				sources = []link{{from: s.card}}
			}
			for _, l := range sources {
				column[j].sourceY += levels[l.from][i-1-l.from.column] / len(sources)
			}
		}
		slices.SortStableFunc(column, func(a, b slot) int { return cmp.Compare(a.sourceY, b.sourceY) })
		y := (g.Height - heightOf(column)) / 2
		for _, s := range column {
			if !s.isLane {
				s.card.X, s.card.Y = left(i), y
			}
			levels[s.card] = append(levels[s.card], y+s.height()/2)
			y += s.height() + rowGap
		}
	}

	var critical []edge
	for _, c := range g.Cards {
		for _, l := range c.after {
			route := append(slices.Clone(levels[l.from][:c.column-l.from.column]), levels[c][0])
			if e := (edge{path(l.from.column, route), l.critical, l.finally}); l.critical {
				critical = append(critical, e)
			} else {
				g.Edges = append(g.Edges, e)
			}
		}
	}
	g.Edges = append(g.Edges, critical...) // drawn last, so on top
}

func (s slot) height() int {
	if s.isLane {
		return 0
	}
	return s.card.Height
}

func heightOf(column []slot) int {
	height := -rowGap
	for _, s := range column {
		height += s.height() + rowGap
	}
	return height
}

func left(column int) int { return margin + column*(cardWidth+columnGap) }

// path joins the heights of a route, one for each column from the first.
func path(first int, route []int) string {
	var d strings.Builder
	fmt.Fprintf(&d, "M%d %d", left(first)+cardWidth, route[0])
	for i := 1; i < len(route); i++ {
		x := left(first + i)
		fmt.Fprintf(&d, "C%d %d %d %d %d %d", x-columnGap/2, route[i-1], x-columnGap/2, route[i], x-columnGap/8, route[i])
		if i < len(route)-1 {
			x += cardWidth
		}
		fmt.Fprintf(&d, "H%d", x)
	}
	return d.String()
}
