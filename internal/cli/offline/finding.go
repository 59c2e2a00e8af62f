package offline

import (
	"fmt"
	"strconv"
	"strings"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// finding is one error in a file.
type finding struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Name    string `json:"name,omitempty"`
	Task    string `json:"task,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// String starts with file:line, which editors and CI logs turn into a link.
func (f finding) String() string {
	place := f.File
	if f.Line > 0 {
		place += ":" + strconv.Itoa(f.Line)
	}
	var within []string
	if f.Kind != "" {
		within = append(within, strings.TrimSpace(f.Kind+" "+f.Name))
	}
	if f.Task != "" {
		within = append(within, fmt.Sprintf("task %q", f.Task))
	}
	if f.Field != "" {
		within = append(within, f.Field)
	}
	if len(within) > 0 {
		place += ": " + strings.Join(within, ", ")
	}
	return place + ": " + f.Message
}

func looksLikeWeft(apiVersion, kind string) bool {
	return strings.HasPrefix(apiVersion, v1alpha1.SchemeGroupVersion.Group) || kind == "Graph"
}
