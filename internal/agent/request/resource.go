package request

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/plan"
)

// Attempt is the pod that a resource task runs in.
type Attempt struct {
	Namespace, Pod string
	PodUID         types.UID
	// Node is the same in every attempt of one node of one run. ResumedNode is what it was in the run that is resumed.
	Node, ResumedNode string
}

func actInCluster(ctx context.Context, asked data.ResourceRequest) (Results, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("the pod has no token for the API server; set automountServiceAccountToken: true in its podTemplate: %w", err)
	}
	return Act(ctx, config, asked, Attempt{
		Namespace: os.Getenv(data.NamespaceVariable), Pod: os.Getenv(data.PodNameVariable), PodUID: types.UID(os.Getenv(data.PodUIDVariable)),
		Node: os.Getenv(data.NodeVariable), ResumedNode: os.Getenv(data.ResumedNodeVariable),
	})
}

// action is one attempt of a resource task.
type action struct {
	data.ResourceRequest
	Attempt
	client dynamic.ResourceInterface
	wanted *unstructured.Unstructured
	// created is set once the task may have created the object, and guarded once the pod may be an owner of it.
	created, guarded bool
	// earlierPod is that of the attempt whose object this one takes over. If it was killed, it is still an owner.
	earlierPod types.UID
}

// Act carries out a resource task. If ctx ends first, as when the pod is deleted, it deletes what it has created.
func Act(ctx context.Context, config *rest.Config, asked data.ResourceRequest, attempt Attempt) (_ Results, err error) {
	a := &action{ResourceRequest: asked, Attempt: attempt, wanted: &unstructured.Unstructured{}}
	if err := a.wanted.UnmarshalJSON([]byte(asked.Manifest.JSON())); err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	// Every attempt gets the same name, so that there can never be two objects.
	if prefix := a.wanted.GetGenerateName(); a.wanted.GetName() == "" {
		a.wanted.SetName(fmt.Sprintf("%.53s%.10s", prefix, attempt.Node))
	}
	if problems := rest.IsValidPathSegmentName(a.wanted.GetName()); len(problems) > 0 {
		return nil, fmt.Errorf("manifest: metadata.name %.100q %s", a.wanted.GetName(), problems[0])
	}
	if a.client, err = clientFor(ctx, config, a.wanted, attempt.Namespace); err != nil {
		return nil, err
	}
	results, err := a.run(ctx)
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ") {
		err = fmt.Errorf("%w; give that ServiceAccount a Role that allows it", err)
	}
	if err != nil {
		err = fmt.Errorf("%s %s %s: %w", a.Action, a.wanted.GetKind(), a.wanted.GetName(), err)
	}
	return results, err
}

func (a *action) run(ctx context.Context) (Results, error) {
	results := Results{data.NameResult: a.wanted.GetName()}
	if a.is("delete") {
		return results, a.delete(ctx, nil)
	}
	object, err := a.change(ctx)
	if err == nil && a.SucceedWhen.Source != "" {
		a.guard(ctx, object)
	}
	if err == nil {
		object, err = a.await(ctx, object)
	}
	if err == nil {
		err = a.addResults(results, object)
	}
	return results, errors.Join(err, a.settle(ctx))
}

func (a *action) is(name string) bool { return a.Action == name }

func (a *action) get(ctx context.Context) (*unstructured.Unstructured, error) {
	return persist(ctx, func() (*unstructured.Unstructured, error) {
		return a.client.Get(ctx, a.wanted.GetName(), metav1.GetOptions{})
	})
}

// change returns nil for a wait.
func (a *action) change(ctx context.Context) (*unstructured.Unstructured, error) {
	switch {
	case a.is("create"):
		return a.create(ctx)
	case a.is("apply"):
		return a.apply(ctx)
	case !a.is("patch"):
		return nil, nil
	// It may add to a list, so it must not be repeated.
	case a.JSONPatch != "":
		object, err := a.client.Patch(ctx, a.wanted.GetName(), types.JSONPatchType, []byte(a.JSONPatch), metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
		if apierrors.IsInvalid(err) {
			err = fmt.Errorf("%w; check that each test holds, and that each path's parent exists", err)
		}
		return object, err
	}
	object, err := a.patch(ctx, types.StrategicMergePatchType, []byte(a.Manifest.JSON()))
	// Only built-in kinds have a strategic merge.
	if apierrors.IsUnsupportedMediaType(err) {
		return a.patch(ctx, types.MergePatchType, []byte(a.Manifest.JSON()))
	}
	return object, err
}

const fieldManager = "weft"

func (a *action) patch(ctx context.Context, kind types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	options := metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
	if kind == types.ApplyPatchType {
		options.Force = new(true)
	}
	return persist(ctx, func() (*unstructured.Unstructured, error) {
		return a.client.Patch(ctx, a.wanted.GetName(), kind, patch, options)
	})
}

// await polls, which needs only the right to get, until a condition is true. It returns the last object that it saw.
func (a *action) await(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var failure error
	said, stale := "", object == nil
	stopped := poll(ctx, func() bool {
		note := "it does not exist"
		if stale {
			switch live, err := a.get(ctx); {
			case apierrors.IsNotFound(err) && a.is("wait"):
				object = nil
			case apierrors.IsNotFound(err), err == nil && !a.is("wait") && live.GetUID() != object.GetUID():
				failure = errors.New("it was deleted before succeedWhen was true")
			case err != nil:
				failure = err
			default:
				object = live
			}
		}
		if stale = true; failure == nil && object != nil {
			note, failure = a.judge(object)
		}
		if failure == nil && note != said && note != "" {
			log.Printf("waiting for %s %s: %s", a.wanted.GetKind(), a.wanted.GetName(), note)
		}
		said = note
		return failure != nil || note == ""
	})
	return object, errors.Join(stopped, failure)
}

// judge says why the task must wait on, or returns "" if it has succeeded.
func (a *action) judge(object *unstructured.Unstructured) (waiting string, _ error) {
	value := valueOf(object)
	// A new object has no status yet, so a field that is missing is no error.
	check := func(field string, condition data.Expression) (holds bool, note string, err error) {
		holds, err = isTrue(condition, "object", value, a.Limits)
		if err != nil && !strings.Contains(err.Error(), "no such key") && !strings.Contains(err.Error(), "index out of") {
			return false, "", fmt.Errorf("%s: %w", field, err)
		}
		if err != nil {
			return false, fmt.Sprintf("%s: %v", field, err), nil
		}
		return holds, field + " is false", nil
	}
	if a.FailWhen.Source != "" {
		switch failed, _, err := check("failWhen", a.FailWhen); {
		case err != nil:
			return "", err
		case failed:
			return "", fmt.Errorf("failWhen is true%s", lastMessage(value))
		}
	}
	if a.SucceedWhen.Source == "" {
		return "", nil
	}
	succeeded, note, err := check("succeedWhen", a.SucceedWhen)
	if succeeded {
		return "", nil
	}
	return note, err
}

func valueOf(object *unstructured.Unstructured) plan.Value {
	object = object.DeepCopy()
	object.SetManagedFields(nil)
	text, _ := object.MarshalJSON() // it was decoded from JSON
	value, _ := plan.Parse(string(text))
	return value
}

// lastMessage returns what the object's controller says, as a Job's "BackoffLimitExceeded".
func lastMessage(object plan.Value) string {
	status := object.Fields["status"]
	for _, condition := range slices.Backward(append([]plan.Value{status}, status.Fields["conditions"].Items...)) {
		if message := condition.Fields["message"].Text; message != "" {
			return ": " + message
		}
	}
	return ""
}

func (a *action) addResults(results Results, object *unstructured.Unstructured) error {
	for _, name := range slices.Sorted(maps.Keys(a.Results)) {
		value, err := evaluate(a.Results[name], "object", valueOf(object), a.Limits)
		if err != nil {
			return fmt.Errorf("result %q: %w", name, err)
		}
		results[name] = value.String()
	}
	return nil
}
