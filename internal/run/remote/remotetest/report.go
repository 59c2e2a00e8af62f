// Package remotetest evaluates a ManifestWork's rules as the agent of Open Cluster Management does, for tests.
package remotetest

import (
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
	workv1 "open-cluster-management.io/api/work/v1"
)

// Report writes what the agent sees of a work's one manifest into its status. A nil object is one that does not exist.
func Report(work *workv1.ManifestWork, object *unstructured.Unstructured) error {
	status, rules := manifestOf(work), work.Spec.ManifestConfigs[0]
	setCondition(status, workv1.ManifestAvailable, object != nil, "")
	if object == nil {
		return nil // the values stay as they were
	}
	var failed error
	status.StatusFeedbacks.Values = nil
	for _, rule := range rules.FeedbackRules {
		for _, path := range rule.JsonPaths {
			values, err := feedback(path, object)
			status.StatusFeedbacks.Values, failed = append(status.StatusFeedbacks.Values, values...), errors.Join(failed, err)
		}
	}
	for _, rule := range rules.ConditionRules {
		isTrue := true
		for _, expression := range rule.CelExpressions {
			value, err := evaluate[bool](expression, object)
			isTrue, failed = isTrue && value, errors.Join(failed, err)
		}
		message, err := evaluate[string](rule.MessageExpression, object)
		setCondition(status, rule.Condition, isTrue, message)
		failed = errors.Join(failed, err)
	}
	return failed
}

// Applied writes the outcome of an apply into a work's status.
func Applied(work *workv1.ManifestWork, err error) {
	var message string
	if err != nil {
		message = "Failed to apply manifest: " + err.Error()
	}
	setCondition(manifestOf(work), workv1.ManifestApplied, err == nil, message)
}

// Complete reports whether the agent has stopped applying a work.
func Complete(work *workv1.ManifestWork) bool {
	manifests := work.Status.ResourceStatus.Manifests
	return len(manifests) > 0 && meta.IsStatusConditionTrue(manifests[0].Conditions, workv1.ManifestComplete)
}

func manifestOf(work *workv1.ManifestWork) *workv1.ManifestCondition {
	if len(work.Status.ResourceStatus.Manifests) == 0 {
		work.Status.ResourceStatus.Manifests = make([]workv1.ManifestCondition, 1)
	}
	return &work.Status.ResourceStatus.Manifests[0]
}

func setCondition(status *workv1.ManifestCondition, kind string, isTrue bool, message string) {
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: "Observed", Message: message}
	if isTrue {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}

// feedback returns a path's first match, if it has one. Weft asks only for strings.
func feedback(path workv1.JsonPath, object *unstructured.Unstructured) ([]workv1.FeedbackValue, error) {
	finder := jsonpath.New(path.Name).AllowMissingKeys(true)
	if err := finder.Parse("{" + path.Path + "}"); err != nil {
		return nil, err
	}
	found, err := finder.FindResults(object.Object)
	if err != nil || len(found) == 0 || len(found[0]) == 0 {
		return nil, err
	}
	text, ok := found[0][0].Interface().(string)
	if !ok {
		return nil, fmt.Errorf("%s is not a string", path.Path)
	}
	return []workv1.FeedbackValue{{Name: path.Name, Value: workv1.FieldValue{Type: workv1.String, String: &text}}}, nil
}

var (
	environment = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv(cel.Variable("object", cel.DynType), ext.Strings()) })
	programs    sync.Map
)

func evaluate[T any](expression string, object *unstructured.Unstructured) (result T, err error) {
	program, err := compiled(expression)
	if err != nil {
		return result, err
	}
	value, _, err := program.Eval(map[string]any{"object": object.Object})
	if err != nil {
		return result, err
	}
	result, ok := value.Value().(T)
	if !ok {
		return result, fmt.Errorf("%s gives %T, not %T", expression, value.Value(), result)
	}
	return result, nil
}

func compiled(expression string) (cel.Program, error) {
	if known, ok := programs.Load(expression); ok {
		return known.(cel.Program), nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if err := issues.Err(); err != nil {
		return nil, err
	}
	program, err := env.Program(ast)
	if err == nil {
		programs.Store(expression, program)
	}
	return program, err
}
