package report

import (
	"cmp"
	"fmt"
	"slices"

	"weft.dev/weft/internal/core/plain"
)

// What a page draws before it folds.
const (
	maxGraphs    = 12
	maxColumns   = 16
	maxInColumn  = 10
	cellsInRow   = 15
	maxCells     = 4 * cellsInRow
	maxCardTitle = 21
)

// Sizes, in pixels.
const (
	cardWidth, cardHeight = 218, 52
	cardPadding           = 12
	cellPitch             = 13
	captionHeight         = 20
)

// graph is the drawing of one group's parts.
type graph struct {
	// Title is empty for the run's own.
	Title         string
	State         state
	Open          bool
	Width, Height int
	Cards         []*card
	Edges         []edge
}

// card is a node, or several that are folded into one.
type card struct {
	target
	Title, Detail, Tooltip string
	State                  state
	X, Y, Width, Height    int
	Cells                  []cell
	Caption                string
	CaptionY               int

	column int
	after  []link
}

type link struct {
	from              *card
	critical, finally bool
}

// cell is an iteration, or a run of them.
type cell struct {
	X, Y    int
	State   state
	Tooltip string
}

// Marked reports whether the cell carries its sign. Success is the plain one.
func (c cell) Marked() bool { return c.State != succeeded && c.State != waiting }

// graphsOf draws the run's own graph and the nested ones that matter most. Of a loop's iterations,
// which are alike, it takes the first and those that failed.
func graphsOf(root *node) (graphs []*graph, leftOut int) {
	var groups []*node
	var collect func(n *node)
	collect = func(n *node) {
		if !n.IsLoop && len(n.parts) > 0 && n != root {
			groups = append(groups, n)
		}
		for i, part := range n.parts {
			if !n.IsLoop || i == 0 || part.hasFailure() {
				collect(part)
			}
		}
	}
	collect(root)
	kept, folded := mostRelevant(groups, maxGraphs)

	top := root.parts
	if root.IsLoop || len(top) == 0 {
		top = []*node{root}
	}
	graphs = []*graph{drawGraph(top)}
	opened := false
	for _, group := range kept {
		g := drawGraph(group.parts)
		g.Title, g.State, g.Open = group.title(), group.state(), group.hasFailure() && !opened
		graphs, opened = append(graphs, g), opened || g.Open
	}
	return graphs, len(folded)
}

func drawGraph(parts []*node) *graph {
	byName := map[string]*node{}
	for _, part := range parts {
		byName[part.Name] = part
	}
	g := &graph{}
	cards := map[*node]*card{}
	stages := stagesOf(parts, byName)
	for column, stage := range stages {
		kept, folded := mostRelevant(stage, maxInColumn)
		first := len(g.Cards)
		for _, n := range kept {
			cards[n] = cardOf(n)
			g.Cards = append(g.Cards, cards[n])
		}
		if len(folded) > 0 {
			rest := foldedCard(folded)
			g.Cards = append(g.Cards, rest)
			for _, n := range folded {
				cards[n] = rest
			}
		}
		for _, c := range g.Cards[first:] {
			c.column = column
		}
	}

	awaited := map[*card]bool{}
	for _, part := range parts {
		for _, name := range part.After {
			if from := byName[name]; from != nil {
				cards[part].follow(link{from: cards[from], critical: part.cause == from})
				awaited[cards[from]] = true
			}
		}
	}
	for _, part := range parts {
		for _, from := range g.Cards {
			if part.Final && !awaited[from] {
				cards[part].follow(link{from: from, critical: cards[part.cause] == from, finally: true})
			}
		}
	}
	g.layOut(len(stages))
	return g
}

func (c *card) follow(l link) {
	if i := slices.IndexFunc(c.after, func(known link) bool { return known.from == l.from }); i >= 0 {
		c.after[i].critical = c.after[i].critical || l.critical
	} else if l.from.column < c.column {
		c.after = append(c.after, l)
	}
}

// stagesOf puts each part after its dependencies, and finally after all. The stages past maxColumns share the last.
func stagesOf(parts []*node, byName map[string]*node) [][]*node {
	depths := map[*node]int{}
	var depth func(n *node) int
	depth = func(n *node) int {
		if _, known := depths[n]; !known {
			depths[n] = 0
			for _, name := range n.After {
				if other := byName[name]; other != nil {
					depths[n] = max(depths[n], depth(other)+1)
				}
			}
		}
		return depths[n]
	}
	stages := make([][]*node, maxColumns+1)
	for _, part := range parts {
		column := maxColumns
		if !part.Final {
			column = min(depth(part), maxColumns-1)
		}
		stages[column] = append(stages[column], part)
	}
	return slices.DeleteFunc(stages, func(stage []*node) bool { return len(stage) == 0 })
}

func cardOf(n *node) *card {
	c := &card{
		Title: plain.Clip(n.label(), maxCardTitle), Detail: n.state().Word, Tooltip: n.tooltip(),
		State: n.state(), Width: cardWidth, Height: cardHeight, target: target{path: n.Path},
	}
	if n.Path == "" {
		c.Title = n.title()
	}
	switch {
	case n.ReusedFrom != "":
		c.Detail = "reused"
	case n.Approval != nil:
		c.Detail = "awaits approval"
	case n.took() > 0:
		c.Detail += " · " + duration(n.took())
	}
	if len(n.Attempts) > 1 {
		c.Detail += fmt.Sprintf(" · %d tries", len(n.Attempts))
	}
	if n.Final {
		c.Detail += " · finally"
	}
	if n.isGroup() {
		c.fill(n.partStates(), n.parts)
	}
	return c
}

func foldedCard(nodes []*node) *card {
	states := statesOf(nodes)
	c := &card{
		Title: fmt.Sprintf("%d more tasks", len(nodes)), Detail: "folded", Tooltip: formatCounts(countStates(states)),
		State: mostUrgent(states), Width: cardWidth, Height: cardHeight,
	}
	c.fill(states, nodes)
	return c
}

// fill returns a card a cell for each part. Past maxCells a cell stands for several, in the most urgent of their states.
func (c *card) fill(states []state, parts []*node) {
	count := min(len(states), maxCells)
	for i := range count {
		from, to := i*len(states)/count, (i+1)*len(states)/count
		tooltip := fmt.Sprintf("#%d to #%d: %s", from, to-1, formatCounts(countStates(states[from:to])))
		if to-from == 1 && from < len(parts) {
			tooltip = parts[from].label() + ": " + states[from].Word
		}
		c.Cells = append(c.Cells, cell{
			X: cardPadding + i%cellsInRow*cellPitch, Y: cardHeight - 2 + i/cellsInRow*cellPitch,
			State: mostUrgent(states[from:to]), Tooltip: tooltip,
		})
	}
	const maxCaption = 32
	counts := countStates(states)
	c.Caption = cmp.Or(formatCounts(counts), "no items")
	if len(c.Caption) > maxCaption {
		c.Caption = ""
		for _, t := range counts {
			c.Caption += fmt.Sprintf("%s %d  ", t.State.Sign, t.Count)
		}
	}
	c.Height += (count+cellsInRow-1)/cellsInRow*cellPitch + captionHeight
	c.CaptionY = c.Height - 9
}
