package tracker

import (
	"strings"
	"testing"
	"unique"

	"weft.dev/weft/internal/run/child"
)

func TestALoopsChildrenArePrunedBeforeTheTasksAroundIt(t *testing.T) {
	var p prunable
	for name := range strings.FieldsSeq("list load-0 load-1 load-2 report") {
		task, _, _ := strings.Cut(name, "-")
		p.add(unique.Make(task), prunableChild{Ref: child.Ref{Name: name}})
	}
	var order []string
	for p.count > 0 {
		taken, _ := p.take(func(child.Ref) bool { return true })
		order = append(order, taken.Name)
	}
	if got, want := strings.Join(order, " "), "load-0 load-1 list load-2 report"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}
