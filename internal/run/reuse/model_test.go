package reuse_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// definition is a random Graph. An edit makes a new one.
type definition struct {
	// tasks are in an order that they can run in. The last reads all that the others wrote.
	tasks  []modelTask
	parent []parentTask
}

type modelTask struct {
	name string
	// group names the nested graph that it is in. All the tasks of one are adjacent, and the first has their after.
	group string
	after []string
	// uses is a task of after whose result it takes.
	uses string
	// version is its code, and via is where that is kept.
	version int
	via     string
	items   []string
	retries int

	mounts, readOnly bool
	folder           string

	cached, keyed, never, cleanup bool
	// renamed gives it another name in the Graph. It writes the same file.
	renamed bool
}

func (t modelTask) writes() bool { return t.mounts && !t.readOnly }

// reads is false for a task with a cache.key, whose author vouches that no file matters.
func (t modelTask) reads(other modelTask) bool {
	return t.mounts && !t.keyed && !t.cleanup && other.writes() && !other.cleanup && (t.folder == "" || t.folder == other.folder)
}

func (t modelTask) iterations() []string {
	if t.items == nil {
		return []string{""}
	}
	return t.items
}

// The long items differ only past the length that a path shows.
var items = []string{"x", "y", "[z]", strings.Repeat("long", 30) + "1", strings.Repeat("long", 30) + "2"}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func oneIn(random *rand.Rand, n int) bool { return random.IntN(n) == 0 }

func randomItems(random *rand.Rand) (some []string) {
	for _, at := range random.Perm(len(items))[:1+random.IntN(3)] {
		some = append(some, items[at])
	}
	return some
}

func randomTask(random *rand.Rand, name, group string) modelTask {
	task := modelTask{
		name: name, group: group, via: pick(random, "script", "param", "ConfigMap", "StepAction"), retries: pick(random, 0, 0, 1),
		mounts: !oneIn(random, 4), readOnly: oneIn(random, 3), folder: pick(random, "", "a", "a", "b"), cached: oneIn(random, 2),
	}
	task.keyed, task.never = task.cached && oneIn(random, 3), !task.cached && oneIn(random, 8)
	if oneIn(random, 4) {
		task.items = randomItems(random)
	}
	// A nested graph's finally must not remove the files of tasks that run beside it.
	if group != "" {
		task.folder = group
	}
	return task
}

func randomDefinition(random *rand.Rand) *definition {
	def := &definition{}
	var outer []string
	for i := range 2 + random.IntN(4) {
		name, group := "t"+strconv.Itoa(i), ""
		if oneIn(random, 5) {
			group = "g" + strconv.Itoa(i)
		}
		task := randomTask(random, name, group)
		task.after = slices.DeleteFunc(slices.Clone(outer), func(string) bool { return oneIn(random, 2) })
		if len(task.after) > 0 && group == "" && oneIn(random, 2) {
			task.uses = task.after[0]
		}
		def.tasks, outer = append(def.tasks, task), append(outer, task.outerName())
		if group != "" {
			def.tasks = append(def.tasks, randomTask(random, name+"-next", group), cleanupTask(random, name+"-tidy", group, group))
		}
	}
	def.tasks = append(def.tasks,
		cleanupTask(random, "tidy", "", pick(random, "", "a", "b")), modelTask{name: "ship", after: outer, mounts: true, readOnly: true, never: true, via: "script"})
	if oneIn(random, 3) {
		def.parent = randomParent(random)
	}
	return def
}

func cleanupTask(random *rand.Rand, name, group, folder string) modelTask {
	return modelTask{name: name, group: group, folder: folder, cleanup: true, mounts: oneIn(random, 2), readOnly: oneIn(random, 2), cached: oneIn(random, 4), via: "script"}
}

func randomParent(random *rand.Rand) []parentTask {
	return []parentTask{{name: "other", subPath: pick(random, "", "a", "b"), readOnly: oneIn(random, 3), after: oneIn(random, 2), skipped: oneIn(random, 5)}}
}

func (t modelTask) outerName() string {
	if t.group != "" {
		return t.group
	}
	return t.name
}

func (d *definition) edited(random *rand.Rand) *definition {
	next := &definition{tasks: slices.Clone(d.tasks), parent: d.parent}
	task := &next.tasks[random.IntN(len(next.tasks)-1)]
	switch random.IntN(12) {
	case 0:
		task.mounts, task.readOnly = true, !task.readOnly
	case 1:
		task.cached, task.keyed = !task.cached && !task.never, false
	case 2:
		if len(task.after) > 0 {
			task.after, task.uses = task.after[1:], ""
		}
	case 3, 4:
		if task.items != nil {
			task.items = randomItems(random)
		}
	case 5:
		next.parent = pick(random, nil, randomParent(random))
	case 6, 7:
		task.renamed, task.version = !task.renamed, 1-task.version
	default:
		task.version = 1 - task.version
	}
	return next
}

func (d *definition) find(name string) modelTask {
	return d.tasks[slices.IndexFunc(d.tasks, func(t modelTask) bool { return t.name == name })]
}

// written gives the names that tasks or nested graphs have in the Graph.
func (d *definition) written(names ...string) string {
	names = slices.Clone(names)
	for _, task := range d.tasks {
		if at := slices.Index(names, task.name); at >= 0 && task.renamed {
			names[at] += renamedSuffix
		}
	}
	return strings.Join(names, ", ")
}

const renamedSuffix = "-renamed"

// ancestors lists all that a task runs after, in the order of the definition.
func (d *definition) ancestors(task modelTask) (found []modelTask) {
	needed := slices.Clone(task.after)
	for _, other := range slices.Backward(d.tasks[:slices.IndexFunc(d.tasks, func(t modelTask) bool { return t.name == task.name })]) {
		if task.group != "" && other.group == task.group || slices.Contains(needed, other.outerName()) {
			found, needed = slices.Insert(found, 0, other), append(needed, other.after...)
		}
	}
	return found
}

// mayRunAgain reports whether the task, or one that it depends on, is never reused or mounts what clean-up or the parent may remove.
func (d *definition) mayRunAgain(task modelTask) bool {
	var removed []string
	for _, other := range d.tasks {
		if other.cleanup && other.writes() {
			removed = append(removed, other.folder)
		}
	}
	for _, other := range d.parent {
		if !other.readOnly && !other.skipped {
			removed = append(removed, other.subPath)
		}
	}
	return task.cleanup || slices.ContainsFunc(append(d.ancestors(task), task), func(t modelTask) bool {
		undone := t.mounts && slices.ContainsFunc(removed, func(folder string) bool { return folder == "" || t.folder == "" || folder == t.folder })
		return !t.cleanup && (t.never || undone)
	})
}

// objects holds the code that is not in the Graph.
func (d *definition) objects() (manifests []string) {
	for _, task := range d.tasks {
		switch task.via {
		case "ConfigMap":
			manifests = append(manifests, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {code: v%d}}`, task.name, task.version))
		case "StepAction":
			manifests = append(manifests, fmt.Sprintf(
				`{apiVersion: tekton.dev/v1beta1, kind: StepAction, metadata: {name: %s}, spec: {image: "tool:1", script: v%d}}`, task.name, task.version))
		}
	}
	return manifests
}

func (d *definition) graph() string { return strings.Join(d.fields(""), "\n") }

// fields gives the tasks and the finally of the Graph, or of a nested one.
func (d *definition) fields(group string) []string {
	var tasks, finally []string
	for i, task := range d.tasks {
		switch {
		case task.group == group && task.cleanup:
			finally = append(finally, d.yaml(task, nil))
		case task.group == group && group == "":
			tasks = append(tasks, d.yaml(task, task.after))
		case task.group == group && len(tasks) == 0:
			tasks = append(tasks, d.yaml(task, nil))
		case task.group == group:
			tasks = append(tasks, d.yaml(task, []string{d.tasks[i-1].name}))
		case group == "" && (i == 0 || d.tasks[i-1].group != task.group):
			tasks = append(tasks, fmt.Sprintf("{name: %s, retries: 1, runAfter: [%s], graphSpec: {%s}}",
				task.group, d.written(task.after...), strings.Join(d.fields(task.group), ", ")))
		}
	}
	return []string{"tasks: [\n  " + strings.Join(tasks, ",\n  ") + "]", "finally: [" + strings.Join(finally, ", ") + "]"}
}

func (d *definition) yaml(task modelTask, after []string) string {
	fields := []string{"name: " + d.written(task.name), "retries: " + strconv.Itoa(task.retries)}
	step, declared := fmt.Sprintf(`{image: "tool:1", script: %s-v%d}`, task.name, task.version), ""
	var params []string
	switch task.via {
	case "param":
		step, params = `{image: "tool:1", script: `+task.name+`}`, append(params, fmt.Sprintf("{name: code, value: v%d}", task.version))
	case "ConfigMap":
		step = `{image: "tool:1", script: run, envFrom: [{configMapRef: {name: ` + task.name + `}}]}`
	case "StepAction":
		step = `{ref: {name: ` + task.name + `}}`
	}
	if len(after) > 0 {
		fields = append(fields, "runAfter: ["+d.written(after...)+"]")
	}
	if strings.HasPrefix(task.uses, "t") && d.find(task.uses).items == nil {
		params = append(params, `{name: in, value: "$(tasks.`+d.written(task.uses)+`.results.out)"}`)
	}
	if task.items != nil {
		fields, params = append(fields, `forEach: {items: ["`+strings.Join(task.items, `", "`)+`"]}`), append(params, `{name: item, value: "$(item)"}`)
	}
	if task.mounts {
		fields, declared = append(fields, fmt.Sprintf("workspaces: [{name: w, subPath: %q}]", task.folder)), fmt.Sprintf("{name: w, readOnly: %t}", task.readOnly)
	}
	for field, set := range map[string]bool{"cache: {}": task.cached && !task.keyed, "cache: {key: k}": task.keyed, "reuse: never": task.never} {
		if set {
			fields = append(fields, field)
		}
	}
	return fmt.Sprintf("{%s, params: [%s], taskSpec: {workspaces: [%s], results: [{name: out}], steps: [%s]}}",
		strings.Join(fields, ", "), strings.Join(params, ", "), declared, step)
}
