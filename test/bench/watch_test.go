package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"weft.dev/weft/test/harness"
)

const (
	taskRuns     = "/apis/tekton.dev/v1/namespaces/%s/taskruns"
	pipelineRuns = "/apis/tekton.dev/v1/namespaces/%s/pipelineruns"
	customRuns   = "/apis/tekton.dev/v1beta1/namespaces/%s/customruns"
	workflows    = "/apis/argoproj.io/v1alpha1/namespaces/%s/workflows"
)

// change is the little of a watch event that is read, so that watching takes little CPU from what is watched.
type change struct {
	Type   watch.EventType `json:"type"`
	Object struct {
		Metadata struct {
			Name            string                  `json:"name"`
			ResourceVersion string                  `json:"resourceVersion"`
			OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
		Status outcome `json:"status"`
	} `json:"object"`

	seen time.Time
}

// outcome is a status as Tekton or Argo writes it.
type outcome struct {
	Conditions []struct {
		Type    string                 `json:"type"`
		Status  metav1.ConditionStatus `json:"status"`
		Message string                 `json:"message"`
	} `json:"conditions"`
	Phase   string `json:"phase"`
	Message string `json:"message"`
}

func (o outcome) is(status metav1.ConditionStatus) bool {
	return len(o.Conditions) > 0 && o.Conditions[0].Type == "Succeeded" && o.Conditions[0].Status == status
}

func (c change) name() string { return c.Object.Metadata.Name }

func (c change) succeeded() bool {
	return c.Type == watch.Modified && (c.Object.Status.is(metav1.ConditionTrue) || c.Object.Status.Phase == "Succeeded")
}

// changes follows a resource from the moment of the call. It ends with the context, or with an error at the first object that fails.
func changes(ctx context.Context, ns *harness.Namespace, resource string) iter.Seq2[change, error] {
	open := func(version string) (io.ReadCloser, error) {
		return ns.Kube.CoreV1().RESTClient().Get().AbsPath(fmt.Sprintf(resource, ns.Name)).SetHeader("Accept", "application/json").
			Param("watch", "true").Param("resourceVersion", version).Stream(ctx)
	}
	stream, err := open("0")
	ns.Check(err)
	return func(yield func(change, error) bool) {
		defer func() { _ = stream.Close() }()
		for decoder, version := json.NewDecoder(stream), "0"; ; {
			var c change
			err := decoder.Decode(&c)
			if errors.Is(err, io.EOF) {
				// The server ends a watch that is old or lags.
				var next io.ReadCloser
				if next, err = open(version); err == nil {
					_ = stream.Close()
					stream, decoder = next, json.NewDecoder(next)
					continue
				}
			}
			c.seen, version = time.Now(), c.Object.Metadata.ResourceVersion
			if status := c.Object.Status; status.is(metav1.ConditionFalse) || status.Phase == "Failed" || status.Phase == "Error" {
				err = fmt.Errorf("%s failed: %+v", c.name(), status)
			}
			if ctx.Err() != nil || !yield(c, err) || err != nil {
				return
			}
		}
	}
}

// timeRun applies a run, and gives the time until it is seen to have succeeded.
func timeRun(ctx context.Context, ns *harness.Namespace, resource, run string) time.Duration {
	seen := changes(ctx, ns, resource)
	began := time.Now()
	ns.Apply(run)
	for c, err := range seen {
		if ns.Check(err); c.succeeded() {
			break
		}
	}
	ns.Check(context.Cause(ctx))
	return time.Since(began)
}

// timeline has when TaskRuns were seen to be created and to succeed, each in that order.
type timeline struct{ created, succeeded []time.Time }

// follow records a namespace's TaskRuns until so many have succeeded.
func follow(ctx context.Context, ns *harness.Namespace, count int) (await func() timeline) {
	var t timeline
	seen, ended := changes(ctx, ns, taskRuns), make(chan error, 1)
	go func() {
		defer close(ended)
		done := map[string]bool{}
		for c, err := range seen {
			switch {
			case err != nil:
				ended <- err
			case c.Type == watch.Added:
				t.created = append(t.created, c.seen)
			case c.succeeded() && !done[c.name()]:
				if done[c.name()], t.succeeded = true, append(t.succeeded, c.seen); len(done) == count {
					return
				}
			}
		}
	}()
	return func() timeline {
		ns.Check(errors.Join(<-ended, ctx.Err()))
		return t
	}
}

// handOffs gives the gaps between the last TaskRuns, which ran one after another.
func (t timeline) handOffs(last int) (gaps []time.Duration) {
	for i := len(t.created) - last + 1; i < len(t.created); i++ {
		gaps = append(gaps, t.created[i].Sub(t.succeeded[i-1]))
	}
	return gaps
}
