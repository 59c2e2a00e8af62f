package child

import (
	"errors"
	"io"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

func TestTaskRunEventsAreDecoded(t *testing.T) {
	events := newTaskRunEvents(io.NopCloser(strings.NewReader(`
{"type":"MODIFIED","object":{"kind":"TaskRun","metadata":{"name":"a","resourceVersion":"7"},"status":{"results":[{"name":"r","value":["x"]}]}}}
{"type":"ERROR","object":{"kind":"Status","metadata":{},"status":"Failure","message":"too old resource version: 7 (9)","reason":"Expired","code":410}}
{"type":"MODIFIED","object":{"metadata":{"name":"b"},"status":"a word"}}
{"type":"DELETED","object":{"metadata":{"name":"c"`)))

	kind, object, err := events.Decode()
	if run, ok := object.(*tektonv1.TaskRun); err != nil || kind != watch.Modified || !ok || run.ResourceVersion != "7" || run.Status.Results[0].Value.ArrayVal[0] != "x" {
		t.Errorf("a change gave %s, %+v, %v", kind, object, err)
	}
	if kind, object, err = events.Decode(); err != nil || kind != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(object)) {
		t.Errorf("an expired watch gave %s, %+v, %v", kind, object, err)
	}
	if _, _, err = events.Decode(); err == nil {
		t.Error("a malformed TaskRun gave no error")
	}
	if _, _, err = events.Decode(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut stream gave %v", err)
	}
}
