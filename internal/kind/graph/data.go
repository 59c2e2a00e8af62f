package graph

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// inputValueFactor times max-value-bytes bounds one task's inputs. They are not stored, and the iterations of a loop take
// several times as much as its items.
const inputValueFactor = 32

// passesData reports whether the task needs the agent.
func (t *task) passesData() bool {
	return len(t.Inputs)+len(t.Outputs)+len(t.LargeResults)+len(t.Stdout) > 0
}

// addedResults names the results that the task has beside its Task's.
func (t *task) addedResults() []string {
	return slices.Concat(
		namesOf(t.Outputs, func(output v1alpha1.Output) string { return output.Name }),
		namesOf(t.Stdout, func(stdout v1alpha1.StdoutResult) string { return stdout.Name }))
}

// writtenData returns what the task passes, without its inputs, and with references not replaced.
func (t *task) writtenData() *agentstep.Task {
	written := &agentstep.Task{LargeResults: t.LargeResults}
	for _, output := range t.Outputs {
		written.Outputs = append(written.Outputs, data.Output{
			Name: output.Name, Workspace: output.Workspace, Path: output.Path, URL: output.URL,
			Optional: output.Optional, Always: output.When == v1alpha1.OutputAlways, Split: output.Split,
		})
	}
	for _, stdout := range t.Stdout {
		written.Stdout = append(written.Stdout, agentstep.Stdout{Result: stdout.Name, Step: stdout.Step})
	}
	return written
}

// dataFields evaluates a task's inputs and outputs.
type dataFields struct{ *evaluator }

func (d dataFields) evaluate() (*agentstep.Task, error) {
	passed := d.task.writtenData()
	// One budget covers all of the inputs, so that many of them cannot add up to any amount of memory.
	room := inputValueFactor * d.source.Settings.MaxValueBytes
	for i, written := range d.task.Inputs {
		inputs, size, err := d.input(written, room)
		if _, over := errors.AsType[*expr.LimitError](err); over {
			err = &expr.LimitError{Message: fmt.Sprintf("the task's inputs take more than %d times max-value-bytes (%d); pass files, with outputs and from",
				inputValueFactor, d.source.Settings.MaxValueBytes)}
		}
		if err != nil {
			return nil, fmt.Errorf("inputs[%d].%w", i, err)
		}
		if written.Value == nil {
			at, _ := d.path(written.Path) // input has read it
			passed.Targets = append(passed.Targets, data.Target{Workspace: written.Workspace, Path: at, First: len(passed.Inputs), Count: len(inputs)})
		}
		passed.Inputs, room = append(passed.Inputs, inputs...), room-size
	}
	for i := range passed.Outputs {
		output := &passed.Outputs[i]
		var pathErr, urlErr error
		output.Path, pathErr = d.path(output.Path)
		output.URL, urlErr = d.url(output.URL)
		if err := cmp.Or(pathErr, urlErr); err != nil {
			return nil, fmt.Errorf("outputs[%d].%w", i, err)
		}
	}
	return passed, nil
}

func (d dataFields) input(written v1alpha1.Input, room int) (inputs []data.Input, size int, err error) {
	input, expander := data.Input{Workspace: written.Workspace}, expr.Expander{Lookup: d.lookup, MaxBytes: room}
	if input.Path, err = d.path(written.Path); err != nil {
		return nil, 0, err
	}
	switch {
	case written.Value != nil:
		text, err := expander.Text(*written.Value)
		if err != nil {
			return nil, 0, fmt.Errorf("value: %w", err)
		}
		input.Value = &text
		return []data.Input{input}, len(text), checkFilePath(input.Path)
	case written.From != nil:
		from, err := expander.Param(plan.Text(*written.From))
		if err == nil && !d.isUnknown(from) {
			inputs, err = appendArchives(nil, input, from)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("from: %w", err)
		}
		return inputs, from.Size(), nil
	default:
		input.URL, err = d.url(written.URL)
		return []data.Input{input}, 0, err
	}
}

// appendArchives adds the archives that a from stands for, at or beneath the path of an input.
func appendArchives(inputs []data.Input, at data.Input, from plan.Value) (_ []data.Input, err error) {
	from = expr.Structured(from)
	// A result that echo wrote ends in a newline.
	text := strings.TrimSpace(from.Text)
	reference, isReference := archive.ParseReference(text)
	switch {
	case isReference:
		at.Archive = reference
		return append(inputs, at), nil
	case from.Kind == plan.String && text == "":
		return inputs, nil
	case isSplitItem(from):
		return nil, errors.New("got an item of a split output; write $(item.files)")
	case len(archive.FindInText(text)) > 0:
		return nil, errors.New("got an output with other text around it; take it whole, or give the producer an output for that part")
	case from.Kind != plan.List:
		return nil, fmt.Errorf("got %s, which is not an output; name a result that outputs declares, or use value for text", expr.Excerpt(from))
	}
	for i, item := range from.Items {
		name, beneath := strconv.Itoa(i), at
		item = expr.Structured(item)
		if files, split := item.Fields[data.SplitFiles]; split {
			name, item = item.Fields[data.SplitName].Text, files
		}
		if !filepath.IsLocal(name) || name == "." || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%.100q is not the name of a file", name)
		}
		beneath.Path = path.Join(at.Path, name)
		if inputs, err = appendArchives(inputs, beneath, item); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// isSplitItem reports whether a value is one entry of an output with split.
func isSplitItem(item plan.Value) bool {
	_, isReference := archive.ParseReference(item.Fields[data.SplitFiles].Text)
	return isReference && len(item.Fields) == 2 && item.Fields[data.SplitName].Text != ""
}

func (d dataFields) path(written string) (string, error) {
	expanded, err := d.expander().Text(written)
	switch {
	case err != nil:
	case expanded == "" && written != "":
		err = fmt.Errorf("%s came to nothing, which would be the whole workspace; give it a value", written)
	default:
		err = checkPath(expanded)
	}
	if err != nil {
		return "", fmt.Errorf("path: %w", err)
	}
	return expanded, nil
}

func (d dataFields) url(written string) (string, error) {
	if written == "" {
		return "", nil
	}
	expanded, err := d.expander().Text(written)
	if err == nil && !d.isUnknown(plan.Text(expanded)) {
		err = checkURLPath(expanded, written)
	}
	if err != nil {
		return "", fmt.Errorf("url: %w", err)
	}
	return expanded, nil
}

// withData continues once the task's store is known. It binds an emptyDir to each workspace that only an input or an output names.
func (e *evaluator) withData(in inputs, then func(inputs) plan.Body) plan.Body {
	if in.data == nil {
		return then(in)
	}
	in.workspaces = slices.Clone(in.workspaces)
	for _, name := range e.task.dataWorkspaces() {
		if !slices.ContainsFunc(in.workspaces, func(w children.Workspace) bool { return w.Name == name }) {
			in.workspaces = append(in.workspaces, children.Workspace{WorkspaceBinding: tektonv1.WorkspaceBinding{Name: name, EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		}
	}
	in.data.Targets = slices.DeleteFunc(in.data.Targets, func(target data.Target) bool {
		return slices.ContainsFunc(in.workspaces, func(w children.Workspace) bool { return w.Name == target.Workspace && w.EmptyDir != nil })
	})
	if in.timeout != nil || in.isRemote() || !in.data.UsesLink() {
		return e.withStore(in, then)
	}
	return agentstep.WithTektonDefaults(func(defaults agentstep.TektonDefaults) plan.Body {
		in := in
		in.timeout = defaults.Timeout
		return e.withStore(in, then)
	})
}

func (e *evaluator) withStore(in inputs, then func(inputs) plan.Body) plan.Body {
	if !in.data.NeedsStore() {
		return then(in)
	}
	return agentstep.WithStore(e.source, e.artifactStore, e.resumeKey, func(store agentstep.Store) plan.Body {
		// A preview does not know the namespace's default.
		if in.isRemote() && store.Claim() != "" && (store.OwnClaim == nil || !e.previewing()) {
			return plan.Fail(plan.ReasonInvalid, "another cluster cannot mount a claim, so files need a bucket or a registry; set artifactStore, such as s3://BUCKET")
		}
		passed := *in.data
		passed.Store, in.data = store, &passed
		return then(in)
	})
}

// dataWorkspaces names the workspaces of the task's inputs, and then those of its outputs.
func (t *task) dataWorkspaces() []string {
	return slices.Concat(
		namesOf(t.Inputs, func(input v1alpha1.Input) string { return input.Workspace }),
		namesOf(t.Outputs, func(output v1alpha1.Output) string { return output.Workspace }))
}

// setArtifactStore evaluates the outermost graph's artifactStore.
func (f *frame) setArtifactStore() error {
	url, err := f.evaluator().expander().Text(f.def.ArtifactStore)
	if f.isUnknown(plan.Text(url)) {
		url = ""
	}
	if err == nil && url != "" {
		_, err = artifactstore.ParseURL(url)
	}
	if err != nil {
		return fmt.Errorf("artifactStore: %w", err)
	}
	f.artifactStore = url
	return nil
}

// outlivesFailure reports whether a result is an output with when: always, perhaps of a task inside a nested graph.
func (c *compiler) outlivesFailure(t *task, result string, depth int) bool {
	const deepest = 10 // a graph may name itself
	nested := t.nested
	if request, named := c.staticRequest(t); named && c.library[request] != nil {
		nested = c.library[request].graph
	}
	if nested == nil || depth == deepest {
		return slices.ContainsFunc(t.Outputs, func(output v1alpha1.Output) bool {
			return output.Name == result && output.When == v1alpha1.OutputAlways
		})
	}
	at := slices.Index(resultNames(nested.GraphSpec), result)
	if at < 0 || nested.Results[at].Value == nil {
		return false
	}
	r, whole := expr.Whole(nested.Results[at].Value.StringVal)
	producer := nested.byName[r.Part(1)]
	return whole && producer != nil && r.Part(2) == "results" && c.outlivesFailure(producer, r.Part(3), depth+1)
}
