package kube_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/kube"
)

type object = metav1.PartialObjectMetadata

func objectWith(uid types.UID, version string, finalizers ...string) *object {
	return &object{ObjectMeta: metav1.ObjectMeta{Name: "load", UID: uid, ResourceVersion: version, Finalizers: finalizers}}
}

// server stores one object, or none, and patches it as the API server does.
type server struct{ stored *object }

func (s *server) Get(context.Context, string, metav1.GetOptions) (*object, error) {
	if s.stored == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, "load")
	}
	return s.stored, nil
}

func (s *server) Patch(ctx context.Context, name string, patchType types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*object, error) {
	old, err := s.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	data, _ := json.Marshal(old)
	if patchType == types.JSONPatchType {
		operations, _ := jsonpatch.DecodePatch(patch)
		data, err = operations.Apply(data)
	} else {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	next := &object{}
	switch {
	case err != nil || json.Unmarshal(data, next) != nil:
		return nil, apierrors.NewInvalid(schema.GroupKind{}, name, nil)
	case next.ResourceVersion != old.ResourceVersion:
		return nil, apierrors.NewConflict(schema.GroupResource{}, name, errors.New("modified"))
	}
	s.stored = next
	return next, nil
}

func TestSetFinalizer(t *testing.T) {
	for name, test := range map[string]struct {
		read              *object
		present, conflict bool
		want              []string
	}{
		"add":                   {objectWith("a", "2", "other"), true, false, []string{"other", "ours"}},
		"add twice":             {objectWith("a", "2", "ours", "other"), true, false, []string{"ours", "other"}},
		"remove the last":       {objectWith("a", "2", "ours"), false, false, nil},
		"stale":                 {objectWith("a", "1", "ours"), false, true, []string{"ours"}},
		"stale, with no change": {objectWith("a", "1", "ours"), true, true, []string{"ours"}},
	} {
		t.Run(name, func(t *testing.T) {
			before := slices.Clone(test.read.Finalizers)
			s := &server{objectWith("a", "2", slices.Clone(before)...)}
			_, err := kube.SetFinalizer(t.Context(), s, test.read, "ours", test.present)
			if apierrors.IsConflict(err) != test.conflict || !slices.Equal(s.stored.Finalizers, test.want) {
				t.Errorf("got %q and error %v, want %q", s.stored.Finalizers, err, test.want)
			}
			if !slices.Equal(test.read.Finalizers, before) {
				t.Errorf("the caller's copy now has %q", test.read.Finalizers)
			}
		})
	}
}

func TestRemoveFinalizer(t *testing.T) {
	for name, test := range map[string]struct {
		stored *object
		want   []string
	}{
		"changed elsewhere":       {objectWith("a", "9", "first", "ours", "last"), []string{"first", "last"}},
		"an earlier one has gone": {objectWith("a", "9", "ours", "last"), []string{"last"}},
		"removed already":         {objectWith("a", "9", "first", "last"), []string{"first", "last"}},
		"created again":           {objectWith("b", "9", "first", "ours"), []string{"first", "ours"}},
		"gone":                    {},
	} {
		t.Run(name, func(t *testing.T) {
			s := &server{test.stored}
			if err := kube.RemoveFinalizer(t.Context(), s, objectWith("a", "1", "first", "ours", "last"), "ours"); err != nil {
				t.Fatal(err)
			}
			if s.stored != nil && !slices.Equal(s.stored.Finalizers, test.want) {
				t.Errorf("got %q, want %q", s.stored.Finalizers, test.want)
			}
		})
	}
}
