package compat

import (
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
	"weft.dev/weft/test/harness"
)

// keptnSample says what one of Keptn's files does.
type keptnSample struct {
	// refused is the field that the API server names.
	refused   string
	cannotRun string

	// parent is the file of the definition that it inherits from.
	parent string
	// configMap is the name that the file's definition expects, where its own ConfigMap has another.
	configMap string
	params    string
	prints    string
	// fails is set for a script that has a fault of its own.
	fails bool
}

var (
	keptnHello     = keptnSample{prints: "hello\n"}
	keptnEcho      = keptnSample{prints: "Hello World! > /cache/log.txt\n"}
	keptnNoSpec    = keptnSample{cannotRun: "it applies, but has no spec"}
	keptnElsewhere = keptnSample{cannotRun: "it applies, but its code is on the internet"}
)

const (
	keptnPastDate = `{name: targetDate, value: "2020-01-01"}`
	keptnNoImport = "NameError: name 'os' is not defined"
)

var keptnSamples = map[string]keptnSample{
	"lifecycle_v1_keptntaskdefinition_container":       keptnEcho,
	"lifecycle_v1_keptntaskdefinition_deno":            keptnHello,
	"lifecycle_v1_keptntaskdefinition_python":          keptnHello,
	"lifecycle_v1alpha1_keptntaskdefinition":           keptnNoSpec,
	"lifecycle_v1alpha2_keptntaskdefinition":           keptnNoSpec,
	"lifecycle_v1alpha3_keptntaskdefinition_container": keptnEcho,
	"lifecycle_v1alpha3_keptntaskdefinition_js":        keptnHello,
	"lifecycle_v1beta1_keptntaskdefinition_container":  keptnEcho,
	"lifecycle_v1beta1_keptntaskdefinition_js":         keptnHello,
	"lifecycle_v1beta1_keptntaskdefinition_python":     keptnHello,
	"taskdefinition_function":                          {cannotRun: "it applies, but its parent's code is on the internet"},
	"taskdefinition_function_configmap":                {configMap: "scheduled-deployment-cm-1", params: keptnPastDate, prints: "Date has passed - ok\n"},
	"taskdefinition_function_inline":                   {params: keptnPastDate, prints: "Date has passed - ok\n"},
	"taskdefinition_function_upstream":                 keptnElsewhere,
	"taskdefinition_pyfunction_configmap":              {prints: "Hello, World!\n"},
	"taskdefinition_pyfunction_inline":                 {prints: keptnNoImport, fails: true},
	"taskdefinition_pyfunction_inline_printargs_py":    {prints: "Hello, World!\n30\n"},
	"taskdefinition_pyfunction_recursive":              {parent: "taskdefinition_pyfunction_inline.yaml", prints: keptnNoImport, fails: true},
	"taskdefinition_pyfunction_upstream_hellopy":       keptnElsewhere,
	// Its cmdParameters, -h, go to the interpreter.
	"taskdefinition_pyfunction_use_envvars": {prints: "usage: python3 [option]"},
	"td_bad_container_deno":                 {refused: "spec.container"},
	"td_bad_container_python":               {refused: "spec.container"},
	"td_bad_empty":                          {refused: "spec"},
	"td_bad_function_python":                {refused: "spec.python"},
	"td_bad_python_deno":                    {refused: "spec.python"},
	"td_good_container":                     keptnEcho,
	"td_good_deno":                          keptnHello,
	"td_good_function":                      keptnHello,
	"td_good_python":                        keptnHello,
}

func TestKeptnCorpus(t *testing.T) {
	t.Parallel()
	eachCorpusFile(t, "keptn", func(t *testing.T, file *corpusFile) {
		t.Helper()
		sample, known := keptnSamples[strings.TrimSuffix(file.Name, ".yaml")]
		if !known {
			file.CannotRun("this test does not know what it should print")
		}
		w := newKeptnWorld(t)
		applied, err := w.TryApply(file.Text)
		if sample.refused != "" {
			if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), sample.refused+": ") {
				t.Errorf("got %v; want it refused for %s", err, sample.refused)
			}
			return
		}
		w.Check(err)
		if sample.cannotRun != "" {
			file.CannotRun(sample.cannotRun)
		}
		w.complete(file, sample, applied)

		name := applied.Name(keptnv1.Kind)
		w.start(name, sample.params)
		attempt, printed := w.firstAttempt(name)
		if !strings.Contains(printed, sample.prints) || attempt.State.Failed() != sample.fails {
			t.Fatalf("it printed %q and ended with %s; want %q", printed, attempt.State, sample.prints)
		}
		if !sample.fails {
			w.SucceededCustomRun(name)
		}
	})
}

// complete adds what a sample needs, and keeps one that names a URL from running.
func (w keptnWorld) complete(file *corpusFile, sample keptnSample, applied harness.Objects) {
	w.t.Helper()
	if sample.parent != "" {
		applied = append(applied, w.ApplyFiles(filepath.Join(filepath.Dir(file.Path), sample.parent))...)
	}
	for _, object := range applied {
		text, err := object.MarshalJSON()
		if w.Check(err); strings.Contains(string(text), "://") {
			file.CannotRun("it applies, but names a URL outside the cluster")
		}
		if object.GetKind() == "ConfigMap" && sample.configMap != "" {
			renamed := object.DeepCopy()
			delete(renamed.Object, "metadata")
			renamed.SetName(sample.configMap)
			w.ApplyObjects(renamed)
		}
	}
}
