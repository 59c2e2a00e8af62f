package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/cli/artifacts"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
)

// figure is a ROC curve or a confusion matrix, or has the URL of a page that fetches them, or says why there is none.
type figure struct {
	Title, Note, URL string
	Plot             *plot
	Matrix           *grid
}

// classification is the metadata that the KFP SDK writes for ClassificationMetrics.
type classification struct {
	Readings []struct {
		// The first threshold of scikit-learn's curve is infinite, which may arrive as text.
		Threshold json.RawMessage `json:"confidenceThreshold"`
		Recall    float64         `json:"recall"`
		FalseRate float64         `json:"falsePositiveRate"`
	} `json:"confidenceMetrics"`
	Matrix struct {
		Classes []struct {
			Name string `json:"displayName"`
		} `json:"annotationSpecs"`
		Rows []struct {
			Counts []float64 `json:"row"`
		} `json:"rows"`
	} `json:"confusionMatrix"`
}

func figuresOf(t runtree.Target, n *runtree.Node) (figures []figure) {
	const most = 12
	for _, artifact := range n.KFPArtifacts() {
		title, metadata := plain.Text(artifact.Node.Label()+": "+artifact.Output), plan.MapOf(artifact.Metadata)
		switch schema := artifact.Type.SchemaTitle; {
		case len(figures) >= most, schema != "system.ClassificationMetrics" && schema != "system.Metrics":
		case protocol.IsSpilled(metadata):
			figures = append(figures, figure{Title: title, URL: urlOf("figures", t.Namespace, t.Run.Name, "node", artifact.Node.FullPath, "artifact", artifact.Output+artifacts.MetadataSuffix)})
		default:
			figures = append(figures, figuresIn(title, []byte(metadata.JSON()))...)
		}
	}
	return figures
}

func figuresIn(title string, metadata []byte) (figures []figure) {
	var found classification
	if json.Unmarshal(metadata, &found) != nil {
		return []figure{{Title: title, Note: "Its metadata is not what the KFP SDK writes, so it is not drawn."}}
	}
	if len(found.Readings) > 0 {
		figures = append(figures, figure{Title: title + ", ROC curve", Plot: found.curve()})
	}
	if len(found.Matrix.Rows) > 0 {
		figures = append(figures, figure{Title: title + ", confusion matrix", Matrix: found.matrix()})
	}
	return figures
}

// storedFigures draws metadata that is in the artifact store.
func (s *server) storedFigures(r *http.Request) (view, error) {
	const mostBytes = 16 << 20
	text, err := s.readArtifact(r, mostBytes)
	title := plain.Text(strings.TrimSuffix(r.URL.Query().Get("artifact"), artifacts.MetadataSuffix))
	metadata, _ := plan.Parse(string(text)) // figuresIn reports it
	maps.DeleteFunc(metadata.Fields, func(_ string, value plan.Value) bool { return value.Kind != plan.Literal })
	return view{Title: title, template: "artifact", Still: true, data: artifactPage{Node: s.nodeLink(r), Figures: figuresIn(title, text), Metrics: valueFields(metadata.Fields)}}, err
}

func (c classification) curve() *plot {
	var points []point
	for _, reading := range c.Readings {
		points = append(points, point{X: reading.FalseRate, Y: reading.Recall, Tip: plain.Text(fmt.Sprintf("threshold %s: %g, %g", reading.Threshold, reading.FalseRate, reading.Recall))})
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y)) })
	curve := newPlot("False positive rate", "True positive rate", points, nil)
	curve.joinPoints()
	return curve
}

func (c classification) matrix() *grid {
	const shades = 4
	g, most := &grid{Head: texts("Actual ↓ Predicted →")}, 1.0
	for _, class := range c.Matrix.Classes {
		g.Head = append(g.Head, texts(class.Name)...)
	}
	for _, row := range c.Matrix.Rows {
		most = slices.Max(append([]float64{most}, row.Counts...))
	}
	for i, row := range c.Matrix.Rows {
		cells := []cell{{}}
		if i+1 < len(g.Head) {
			cells[0] = g.Head[i+1]
		}
		for _, count := range row.Counts {
			cells = append(cells, cell{Text: strconv.FormatFloat(count, 'f', -1, 64), Class: fmt.Sprintf("shade%.0f", shades*count/most)})
		}
		g.Rows = append(g.Rows, cells)
	}
	return g
}
