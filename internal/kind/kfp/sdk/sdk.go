// Package sdk compiles a KFPPipeline's Python source. It builds a Graph whose one task runs the KFP SDK in the user's image.
package sdk

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

//go:embed compile.py
var script string

const (
	result = "pipeline"
	// timeout allows for the pull of a large image.
	timeout = 30 * time.Minute
	// maxSpecBytes is what fits in an object of etcd, at its default limit.
	maxSpecBytes = 1400 << 10
	// maxEnvBytes keeps the request within Linux's limit on one argument.
	maxEnvBytes = 64 << 10
)

var functionPattern = regexp.MustCompile(`^[\pL_][\pL\pN_]*(\.[\pL_][\pL\pN_]*)+$`)

// Check returns the problems of a source.
func Check(source *v1alpha1.KFPSource) (problems compile.Problems) {
	report := func(field, format string, args ...any) {
		problems = append(problems, compile.Problem{Field: "source." + field, Message: fmt.Sprintf(format, args...)})
	}
	if _, err := name.ParseReference(source.Image); err != nil {
		report("image", "%.260q is not an image; name one that has the source and the KFP SDK", source.Image)
	}
	if !functionPattern.MatchString(source.Function) {
		report("function", "%.260q is not a module and a function; write one such as training.pipeline.train", source.Function)
	}
	for i, variable := range source.Env {
		if len(validation.IsRelaxedEnvVarName(variable.Name)) > 0 {
			report(fmt.Sprintf("env[%d].name", i), "%.60q is not a variable's name; use printable ASCII other than '='", variable.Name)
		}
	}
	if env, _ := json.Marshal(source.Env); len(env) > maxEnvBytes { // strings always encode
		report("env", "takes %d KiB, and at most %d fit; put large values in the image", len(env)>>10, maxEnvBytes>>10)
	}
	if account := source.ServiceAccountName; account != "" && len(validation.IsDNS1123Subdomain(account)) > 0 {
		report("serviceAccountName", "%.260q is not an object's name; use lower-case letters, digits, '-' and '.'", account)
	}
	if source.PodTemplate != nil {
		for _, problem := range strict.Decode(source.PodTemplate.Raw, new(pod.Template)) {
			report(strings.TrimSuffix("podTemplate."+problem.Field, "."), "%s", problem.Message)
		}
	}
	return problems
}

// RunSpec returns the spec of the CustomRun that compiles a source.
func RunSpec(source *v1alpha1.KFPSource) (v1beta1.CustomRunSpec, error) {
	request, requestErr := json.Marshal(v1alpha1.KFPSource{Image: source.Image, Function: source.Function, Env: source.Env})
	// In base64, neither Tekton nor Kubernetes expands a $(…) in a value.
	step := tektonv1.Step{
		Name: "compile", Image: source.Image, Command: []string{"python3", "-c", script},
		Args: []string{base64.StdEncoding.EncodeToString(request), "$(results." + result + ".path)"},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	var template *pod.Template
	if source.PodTemplate != nil {
		if err := json.Unmarshal(source.PodTemplate.Raw, &template); err != nil {
			return v1beta1.CustomRunSpec{}, err
		}
	}
	graph, graphErr := json.Marshal(v1alpha1.GraphSpec{
		PodTemplate: template,
		Tasks: []v1alpha1.GraphTask{{
			Name: "compile", LargeResults: []string{result}, Timeout: &metav1.Duration{Duration: timeout},
			TaskSpec: &tektonv1.EmbeddedTask{TaskSpec: tektonv1.TaskSpec{Results: []tektonv1.TaskResult{{Name: result}}, Steps: []tektonv1.Step{step}}},
			// Python ends with 1 after an exception, which another attempt would only repeat.
			Retries: 2, RetryPolicy: &v1alpha1.RetryPolicy{When: "exitCode != 1 && reason != 'TimedOut'", Backoff: &metav1.Duration{Duration: 5 * time.Second}},
		}},
		Results: []v1alpha1.GraphResult{{Name: result, Value: tektonv1.NewStructuredValues("$(tasks.compile.results." + result + ")")}},
	})
	return v1beta1.CustomRunSpec{ServiceAccountName: source.ServiceAccountName, CustomSpec: &v1beta1.EmbeddedCustomRunSpec{
		TypeMeta: runtime.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: compile.KindGraph}, Spec: runtime.RawExtension{Raw: graph},
	}}, errors.Join(requestErr, graphErr)
}

// Compiled returns the documents that a succeeded run has compiled.
func Compiled(run *v1beta1.CustomRun) (pipeline runtime.RawExtension, platform *runtime.RawExtension, _ error) {
	if len(run.Status.Results) != 1 {
		return pipeline, nil, errors.New("the compiler gave no pipeline; see that the source does not exit when it is imported")
	}
	var text bytes.Buffer
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(run.Status.Results[0].Value)))
	if err == nil {
		_, err = text.ReadFrom(io.LimitReader(unpacked, maxSpecBytes+1))
	}
	if text.Len() > maxSpecBytes {
		return pipeline, nil, fmt.Errorf("the compiled pipeline is over %d KiB; move code from the components into their image", maxSpecBytes>>10)
	}
	var spec v1alpha1.KFPPipelineSpec
	if err == nil {
		err = json.Unmarshal(text.Bytes(), &spec)
	}
	if err != nil {
		return pipeline, nil, fmt.Errorf("reading the compiled pipeline: %w", err)
	}
	return spec.PipelineSpec, spec.PlatformSpec, nil
}
