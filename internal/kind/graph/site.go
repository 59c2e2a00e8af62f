package graph

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// site is the field that is being checked. It collects problems, and says what may be referenced in that field.
type site struct {
	problems *compile.Problems
	field    string
	taskName string
	// reader records references to tasks. Without one, they are not allowed.
	reader *reader
	// seesFinally allows references to finally tasks, and is set for a graph's results. inFinally is set for those and for finally.
	seesFinally, inFinally bool
	// hasItem allows $(item) and $(index).
	hasItem bool
	// inDefault allows $(configMaps.NAME.KEY).
	inDefault bool
	// taskParams are those that a task declares or passes, which its steps may use beside the graph's.
	taskParams []string
	// heldLocks are those of the enclosing tasks.
	heldLocks []v1alpha1.Lock
}

func (s site) at(format string, args ...any) site {
	s.field = strings.TrimPrefix(s.field+"."+fmt.Sprintf(format, args...), ".")
	return s
}

// atTask returns the site of one of the tasks of the graph at s.
func (s site) atTask(t *task) site {
	s = s.at("%s", t.field)
	s.taskName = t.Name
	return s
}

func (s site) report(format string, args ...any) {
	*s.problems = append(*s.problems, compile.Problem{Field: s.field, Task: s.taskName, Message: fmt.Sprintf(format, args...)})
}

// reportAll reports the problems of a spec that is embedded at s.
func (s site) reportAll(problems compile.Problems) {
	for _, problem := range problems {
		s.at("%s", problem.Field).report("%s", problem.Message)
	}
}

// reportTektonErrors reports the errors from Tekton's own validation.
func (s site) reportTektonErrors(err *apis.FieldError) {
	for _, problem := range compile.TektonProblems(err) {
		at := s
		if problem.Field != "" {
			at = s.at("%s", problem.Field)
		}
		at.report("%s", problem.Message)
	}
}

// suggest is strict.Suggest for names that a graph declares. There may be thousands, so it does nothing once the list of
// problems is full.
func (s site) suggest(unknown string, known iter.Seq[string]) string {
	if s.problems.Full() {
		return ""
	}
	return strict.Suggest(unknown, slices.Sorted(known))
}

func (s site) oneOf(value string, choices ...string) {
	if value != "" && !slices.Contains(choices, value) {
		s.report("unknown value %q; %s", value, strict.Suggest(value, choices))
	}
}

func (s site) atLeast(value *int, least int) {
	if value != nil && *value < least {
		s.report("is %d; make it %d or more", *value, least)
	}
}

func (s site) duration(value *metav1.Duration) {
	if compile.Duration(value) < 0 {
		s.report("is %s; make it 0s or more", value.Duration)
	}
}

// checkExactlyOne reports a problem, and returns false, unless exactly one of the fields is set.
func (s site) checkExactlyOne(fields map[string]bool) bool {
	all := slices.Sorted(maps.Keys(fields))
	set := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !fields[name] })
	switch len(set) {
	case 0:
		s.report("set one of: %s", strings.Join(all, ", "))
	case 1:
		return true
	default:
		s.report("%s are set together; keep one", strings.Join(set, " and "))
	}
	return false
}

// unique reports a name that is missing, or that an earlier entry has.
func (s site) unique(list string, names []string) {
	seen := map[string]bool{}
	for i, name := range names {
		if at := s.at("%s[%d].name", list, i); name == "" {
			at.report("missing; give it a name")
		} else if seen[name] {
			at.report("%q is there twice; rename or remove one", name)
		}
		seen[name] = true
	}
}
