package sizelimit

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
)

// size is the least that a text takes once params are substituted into it.
type size struct {
	// bytes is its length, and json its length when escaped.
	bytes, json int
	// dollars counts the "$" characters, which may be dropped from an argument or a variable: the kubelet turns "$$" into "$".
	dollars int
	// param is the param that contributes the most, and share is how many bytes.
	param string
	share int
}

func (s *size) add(other size) {
	s.bytes, s.json, s.dollars = s.bytes+other.bytes, s.json+other.json, s.dollars+other.dollars
	if other.param == s.param {
		s.share += other.share
	} else if other.share > s.share {
		s.param, s.share = other.param, other.share
	}
}

// value is the size of a param's value. A string has no items or fields. The size of an array or an object is the sum of its parts.
type value struct {
	size
	kind   tektonv1.ParamType
	items  []size
	fields map[string]size
}

// scope has the params that references can name.
type scope map[string]value

var (
	reference = regexp.MustCompile(`\$\([^()\s$]*\)`)
	// The groups are the name in each of its three notations, then an index or a key.
	paramReference = regexp.MustCompile(`^\$\((?:(?:inputs\.)?params\.([^\[]+)|params\["([^"]+)"\]|params\['([^']+)'\])(?:\[(\d+|\*)\])?\)$`)
)

// lookUp returns the size of the param that a reference names. It returns zero for any other reference, such as to a
// workspace's path or a result, since that may be empty.
func (s scope) lookUp(text string) value {
	parts := paramReference.FindStringSubmatch(text)
	if parts == nil {
		return value{}
	}
	name := parts[1] + parts[2] + parts[3]
	found, known := s[name]
	if object, key, dotted := strings.Cut(parts[1], "."); !known && dotted {
		return value{size: s[object].fields[key]}
	}
	if index, err := strconv.Atoi(parts[4]); err == nil {
		if index >= len(found.items) {
			return value{}
		}
		return value{size: found.items[index]}
	}
	return found
}

func (s scope) measure(text string) (total size) {
	literal := func(part string) {
		total.add(size{bytes: len(part), json: escapedLength(part), dollars: strings.Count(part, "$")})
	}
	for {
		at := reference.FindStringIndex(text)
		if at == nil {
			literal(text)
			return total
		}
		literal(text[:at[0]])
		total.add(s.lookUp(text[at[0]:at[1]]).size)
		text = text[at[1]:]
	}
}

// expand returns the items that one item of a list becomes.
func (s scope) expand(text string) []size {
	if whole := s.lookUp(text); whole.kind == tektonv1.ParamTypeArray {
		return whole.items
	}
	return []size{s.measure(text)}
}

// evaluate measures a param's value. If most of it comes from one param of s, an error blames that param, and otherwise name.
func (s scope) evaluate(name string, given tektonv1.ParamValue) value {
	own := func(part size) size {
		if part.share*2 <= part.bytes {
			part.param, part.share = name, part.bytes
		}
		return part
	}
	result := value{kind: given.Type}
	switch given.Type {
	case tektonv1.ParamTypeArray:
		for _, text := range given.ArrayVal {
			// A longer list cannot be stored anyway. Stop here, since many references to a large array could fill the memory.
			if len(result.items) > maxObject {
				break
			}
			for _, item := range s.expand(text) {
				item = own(item)
				result.items = append(result.items, item)
				result.add(item)
			}
		}
		// In a list, the items replace one item that has quotes and a comma of its own.
		result.json += (len(result.items) - 1) * len(`"",`)
	case tektonv1.ParamTypeObject:
		result.fields = map[string]size{}
		for _, key := range slices.Sorted(maps.Keys(given.ObjectVal)) {
			result.fields[key] = own(s.measure(given.ObjectVal[key]))
			result.add(result.fields[key])
		}
	default:
		if whole := s.lookUp(given.StringVal); whole.kind == tektonv1.ParamTypeArray || whole.kind == tektonv1.ParamTypeObject {
			return whole
		}
		result.kind, result.size = tektonv1.ParamTypeString, own(s.measure(given.StringVal))
	}
	return result
}

// bind returns a scope of only these params, whose references name those of s.
func (s scope) bind(params tektonv1.Params) scope {
	bound := make(scope, len(params))
	for _, param := range params {
		bound[param.Name] = s.evaluate(param.Name, param.Value)
	}
	return bound
}

func (s scope) withDefaults(declared tektonv1.ParamSpecs) scope {
	all := maps.Clone(s)
	for _, param := range declared {
		if _, given := s[param.Name]; !given && param.Default != nil {
			all[param.Name] = scope(nil).evaluate(param.Name, *param.Default)
		}
	}
	return all
}

// stored returns the size of an object that contains these params, and whose JSON has the given length.
func (s scope) stored(bytes int) (total size) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		total.add(s[name].size)
	}
	total.json = bytes
	return total
}

// substituting returns a visitor that adds to a total what substitution changes in each text.
func (s scope) substituting(total *size) func(string) {
	return func(text string) {
		total.add(s.measure(text))
		total.json -= escapedLength(text)
	}
}

// task is the size of a Task with the params substituted.
func (s scope) task(spec *tektonv1.TaskSpec) size {
	total := size{json: jsonLength(spec)}
	taskTexts(spec, s.substituting(&total))
	return total
}

// statusTask is the size of status.taskSpec, where a StepAction of unknown size has replaced each step that names one.
func (s scope) statusTask(spec *tektonv1.TaskSpec) size {
	known := *spec
	known.Steps = slices.DeleteFunc(slices.Clone(spec.Steps), func(step tektonv1.Step) bool { return step.Ref != nil })
	return s.task(&known)
}

func escapedLength(text string) int {
	if text == "" {
		return 0
	}
	return jsonLength(text) - len(`""`)
}
