package start

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/launch"
	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/resolve"
)

// runSettings are the flags of start that go into the run.
type runSettings struct {
	params, workspaces     []string
	labels                 map[string]string
	serviceAccount, prefix string
	timeout                time.Duration
	kindFlags              []kindFlag
}

// kindFlag is a flag that a kind adds, and its value.
type kindFlag struct {
	kind.StartFlag
	value *string
}

// build makes what start creates. It is unstructured so that a file's run is sent as it was written.
func build(ctx context.Context, env *command.Env, name string, options startOptions) (bundle, error) {
	if len(options.files) > 0 {
		return buildFromFiles(env, name, options)
	}
	run, err := buildFromCluster(ctx, env, name, options)
	return bundle{run: run}, err
}

func buildFromCluster(ctx context.Context, env *command.Env, name string, options startOptions) (*unstructured.Unstructured, error) {
	candidates := options.kindsOfName()
	kind := candidates[0]
	switch {
	case name == "":
		return nil, errors.New("name what to start, or pass --filename")
	case !all.Kinds.Serves(metav1.TypeMeta{APIVersion: kind.APIVersion, Kind: kind.Kind}):
		return nil, fmt.Errorf("no kind %s of %s is one that Weft runs; check --kind and --api-version", kind.Kind, kind.APIVersion)
	}
	c, err := env.Connect()
	if err != nil {
		return nil, err
	}
	definition, err := readDefinition(ctx, c, kind, name)
	for _, other := range candidates[1:] {
		if cluster.IsAbsent(err) {
			// If this kind is not installed, or may not be read, keep the first kind's NotFound.
			if found, otherErr := readDefinition(ctx, c, other, name); otherErr == nil {
				definition, err = found, nil
			} else if cluster.IsAbsent(otherErr) {
				kind.Kind += " or " + other.Kind
			} else if apierrors.IsBadRequest(otherErr) {
				return nil, fmt.Errorf("%s %q: %w", other.Kind, name, otherErr)
			}
		}
	}
	if base, pinned, found := strings.Cut(name, ":"); found && cluster.IsAbsent(err) {
		return nil, fmt.Errorf("there is no version %q of %q in namespace %q; its status.versions lists those that are kept", pinned, base, c.Namespace)
	}
	if cluster.IsAbsent(err) {
		return nil, fmt.Errorf("there is no %s %q in namespace %q", kind.Kind, name, c.Namespace)
	}
	if err != nil {
		return nil, err
	}
	run := newRun(definition, "customRef", "name", name)
	if err := options.apply(run, definition); err != nil {
		return nil, err
	}
	return run, checkWithKind(run, definition)
}

// readDefinition returns one that is not ready yet as it is, since the run will wait for it.
func readDefinition(ctx context.Context, c *cluster.Client, kind metav1.TypeMeta, name string) (*unstructured.Unstructured, error) {
	read := all.Kinds.Of(kind).Read
	if read == nil {
		return c.Resource(kind.GroupVersionKind()).Get(ctx, name, metav1.GetOptions{})
	}
	definition, err := read(ctx, c.Dynamic, c.Namespace, name)
	if notYet := new(resolve.NotYetError); errors.As(err, &notYet) {
		return definition, nil
	}
	return definition, err
}

func buildFromFiles(env *command.Env, name string, options startOptions) (bundle, error) {
	documents, err := offline.Read(options.files, env.In)
	if err != nil {
		return bundle{}, err
	}
	if len(documents) == 0 {
		return bundle{}, fmt.Errorf("%s: %s", options.files[0], offline.EmptyInputMessage)
	}
	chosen, err := chooseDocument(documents, name)
	if err != nil {
		return bundle{}, err
	}
	at := slices.IndexFunc(documents, func(document offline.Document) bool { return document.Object == chosen })
	for _, param := range slices.Backward(documents[at].Params) {
		// They come first, so that a flag replaces one.
		options.params = slices.Insert(slices.Clone(options.params), 0, param.Name+"="+param.Value.StringVal)
	}
	run, definition := chosen, (*unstructured.Unstructured)(nil)
	if !isRun(chosen) {
		run, definition = newRun(chosen, "customSpec", "spec", chosen.Object["spec"]), chosen
		run.SetNamespace(chosen.GetNamespace())
		if err := embedMetadata(run, chosen); err != nil {
			return bundle{}, err
		}
	}
	if err := options.apply(run, definition); err != nil {
		return bundle{}, err
	}
	if err := checkEmbedded(run, definition, documents[at]); err != nil {
		return bundle{}, err
	}
	return bundleOf(env, run, documents[at], documents)
}

// checkEmbedded validates a run from a file. No webhook sees an embedded spec, so its errors would otherwise show only as a failed run.
func checkEmbedded(run, definition *unstructured.Unstructured, from offline.Document) error {
	if err := offline.CheckRun(run, from); err != nil {
		return err
	}
	return checkWithKind(run, definition)
}

// Check makes the checks of start -f on a run that was built elsewhere, and that embeds a definition from a file.
func Check(run, definition *unstructured.Unstructured, from offline.Document) error {
	return cmp.Or(checkEmbedded(run, definition, from), checkParamsGiven(run, definition))
}

func newRun(definition *unstructured.Unstructured, form, field string, value any) *unstructured.Unstructured {
	run := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		form: map[string]any{"apiVersion": definition.GetAPIVersion(), "kind": definition.GetKind(), field: value},
	}}}
	run.SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind(children.CustomRun))
	run.SetGenerateName(launch.GenerateNameFor(definition))
	return run
}

// embedMetadata copies a definition's labels and annotations into the run that embeds it, if its kind reads them.
func embedMetadata(run, definition *unstructured.Unstructured) error {
	if !all.Kinds.Of(metav1.TypeMeta{APIVersion: definition.GetAPIVersion(), Kind: definition.GetKind()}).CLI.EmbedsMetadata {
		return nil
	}
	for field, entries := range map[string]map[string]string{"labels": launch.UserMetadata(definition.GetLabels()), "annotations": launch.UserMetadata(definition.GetAnnotations())} {
		if len(entries) == 0 {
			continue
		}
		if err := unstructured.SetNestedStringMap(run.Object, entries, "spec", "customSpec", "metadata", field); err != nil {
			return err
		}
	}
	return nil
}

// checkWithKind calls the CheckStart of a CustomRun's kind, if the spec is embedded or the definition is not nil.
func checkWithKind(run, definition *unstructured.Unstructured) error {
	var typed v1beta1.CustomRun
	decodes := runtime.DefaultUnstructuredConverter.FromUnstructured(run.Object, &typed) == nil
	switch check := all.Kinds.Of(compile.TypeOf(&typed.Spec)).CLI.CheckStart; {
	case !decodes || run.GetKind() != children.CustomRun || check == nil:
		return nil // the API server reports a run that does not decode
	case typed.Spec.CustomSpec != nil:
		return check(&typed.Spec, typed.Spec.CustomSpec.Spec.Raw)
	case definition != nil:
		spec, err := json.Marshal(definition.Object["spec"])
		if err != nil {
			return err
		}
		return check(&typed.Spec, spec)
	default:
		return nil
	}
}

// chooseDocument returns the one run in the files or, with none, the one definition.
func chooseDocument(documents []offline.Document, name string) (*unstructured.Unstructured, error) {
	var runs, definitions []*unstructured.Unstructured
	for _, document := range documents {
		object := document.Object
		switch {
		case name != "" && name != object.GetName() && name+"-" != object.GetGenerateName():
		case isRun(object):
			runs = append(runs, object)
		case all.Kinds.Serves(metav1.TypeMeta{APIVersion: object.GetAPIVersion(), Kind: object.GetKind()}):
			definitions = append(definitions, object)
		}
	}
	candidates := runs
	if len(runs) == 0 {
		candidates = definitions
	}
	switch {
	case len(candidates) == 0 && name != "":
		return nil, fmt.Errorf("the files hold nothing named %q that Weft can start; they hold %s", name, offline.Contents(documents))
	case len(candidates) == 0:
		return nil, fmt.Errorf("the files hold nothing that Weft can start; they hold %s", offline.Contents(documents))
	case len(candidates) > 1:
		return nil, fmt.Errorf("the files hold %s; name the one to start", output.JoinFirst(candidates, titleOf))
	}
	return candidates[0], nil
}

func isRun(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind()
	return kind.Group == v1beta1.SchemeGroupVersion.Group && (kind.Kind == children.CustomRun || kind.Kind == children.PipelineRun)
}

// apply writes the settings into a run. The definition, which may be nil, declares the params.
func (s runSettings) apply(run, definition *unstructured.Unstructured) error {
	if s.prefix != "" {
		run.SetName("")
		run.SetGenerateName(s.prefix + "-")
	}
	if len(s.labels) > 0 {
		run.SetLabels(labels.Merge(run.GetLabels(), s.labels))
	}

	accountField, timeoutField := []string{"spec", "serviceAccountName"}, []string{"spec", "timeout"}
	if run.GetKind() == children.PipelineRun {
		timeoutField = []string{"spec", "timeouts", "pipeline"}
		if run.GroupVersionKind().Version != v1beta1.SchemeGroupVersion.Version {
			accountField = []string{"spec", "taskRunTemplate", "serviceAccountName"}
		}
	}
	var accountErr, timeoutErr error
	if s.serviceAccount != "" {
		accountErr = unstructured.SetNestedField(run.Object, s.serviceAccount, accountField...)
	}
	switch {
	case s.timeout < 0:
		timeoutErr = errors.New("--timeout is negative")
	case s.timeout > 0:
		timeoutErr = unstructured.SetNestedField(run.Object, s.timeout.String(), timeoutField...)
	}
	err := cmp.Or(accountErr, timeoutErr)
	for _, flag := range s.kindFlags {
		if err == nil && *flag.value != "" {
			err = flag.Apply(run, *flag.value)
		}
	}
	return cmp.Or(err, setParams(run, definition, s.params), setWorkspaces(run, definition, s.workspaces))
}

// namedEntries reads a list in a spec whose entries have names, as params and workspaces do.
func namedEntries(object *unstructured.Unstructured, field string) (names []string, byName map[string]map[string]any) {
	byName = map[string]map[string]any{}
	if object == nil {
		return nil, byName
	}
	list, _, _ := unstructured.NestedSlice(object.Object, "spec", field) // the server refuses any other shape
	for _, item := range list {
		entry, _ := item.(map[string]any)
		name, _ := entry["name"].(string)
		names, byName[name] = append(names, name), entry
	}
	return names, byName
}

// putEntry adds an entry to such a list, in place of one with its name.
func putEntry(run *unstructured.Unstructured, field string, entry map[string]any) error {
	list, _, err := unstructured.NestedSlice(run.Object, "spec", field)
	if err != nil {
		return err
	}
	names, _ := namedEntries(run, field)
	if at := slices.IndexFunc(names, func(name string) bool { return name == entry["name"] }); at >= 0 {
		list[at] = entry
	} else {
		list = append(list, entry)
	}
	return unstructured.SetNestedSlice(run.Object, list, "spec", field)
}
