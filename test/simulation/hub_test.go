package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/injection"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// hub serves Open Cluster Management's resources to one replica, whose clients for them speak HTTP. It opens no socket.
type hub struct {
	replica          *replica
	works, decisions stream
}

// stream is the body of a watch.
type stream struct {
	reader *io.PipeReader
	writer *io.PipeWriter
}

func (s stream) send(kind watch.EventType, o object) {
	_, err := s.writer.Write(encode(doc{"type": kind, "object": o}))
	must(err)
}

func (r *replica) withHub(ctx context.Context) context.Context {
	h := &hub{replica: r}
	h.works.reader, h.works.writer = io.Pipe()
	h.decisions.reader, h.decisions.writer = io.Pipe()
	feed := watching(r, r.world.works, func(cache.Indexer) struct{} { return struct{}{} }).informer
	feed.handlers = []cache.ResourceEventHandler{cache.ResourceEventHandlerFuncs{
		AddFunc:    func(work any) { h.works.send(watch.Added, work.(object)) },
		UpdateFunc: func(_, work any) { h.works.send(watch.Modified, work.(object)) },
		DeleteFunc: func(work any) {
			if tombstone, ok := work.(cache.DeletedFinalStateUnknown); ok {
				work = tombstone.Obj
			}
			h.works.send(watch.Deleted, work.(object))
		},
	}}
	// These caches fill while the replica already leads.
	r.world.after(r.world.lag("hub", 2000), func() {
		if r.dead {
			return
		}
		filled := metav1.ObjectMeta{ResourceVersion: "1", Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}}
		h.works.send(watch.Bookmark, &workv1.ManifestWork{TypeMeta: workType, ObjectMeta: filled})
		h.decisions.send(watch.Bookmark, &clusterv1beta1.PlacementDecision{
			TypeMeta: metav1.TypeMeta{APIVersion: clusterv1beta1.GroupVersion.String(), Kind: "PlacementDecision"}, ObjectMeta: filled,
		})
	})
	return injection.WithConfig(ctx, &rest.Config{Host: "http://hub.invalid", Transport: h, QPS: -1})
}

var workType = metav1.TypeMeta{APIVersion: workv1.GroupVersion.String(), Kind: "ManifestWork"}

func respond(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

func (h *hub) RoundTrip(r *http.Request) (*http.Response, error) {
	_, name, isWork := strings.Cut(r.URL.Path, "/manifestworks")
	switch {
	case !isWork:
		return respond(http.StatusOK, h.decisions.reader), nil
	case r.URL.Query().Has("watch"):
		return respond(http.StatusOK, h.works.reader), nil
	}
	answer, err := h.serve(r, strings.TrimPrefix(name, "/"))
	code := http.StatusOK
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		answer, code = status, int(status.Code)
	} else if err != nil {
		return nil, err
	}
	return respond(code, io.NopCloser(bytes.NewReader(encode(answer)))), nil
}

func (h *hub) serve(r *http.Request, name string) (any, error) {
	ctx, works := r.Context(), client[*workv1.ManifestWork, workv1.ManifestWorkList]{h.replica, h.replica.world.works}
	switch {
	case r.Method == http.MethodPost:
		work := &workv1.ManifestWork{}
		must(json.NewDecoder(r.Body).Decode(work))
		return works.Create(ctx, work, metav1.CreateOptions{})
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		must(json.NewDecoder(r.Body).Decode(&options))
		return struct{}{}, works.Delete(ctx, name, options)
	case r.Method == http.MethodPatch:
		patch, err := io.ReadAll(r.Body)
		must(err)
		return works.Patch(ctx, name, types.PatchType(r.Header.Get("Content-Type")), patch, metav1.PatchOptions{})
	case name == "":
		return works.List(ctx, metav1.ListOptions{LabelSelector: r.URL.Query().Get("labelSelector")})
	default:
		return works.Get(ctx, name, metav1.GetOptions{})
	}
}

// cancelling is the part of a cancel that the agent here reads.
const cancelling = weft.GroupName + "/cancelling"

// feedBack is the agent of a cluster that is online.
func (c *child) feedBack(work *workv1.ManifestWork, condition apis.Condition) {
	if !c.sent {
		c.sent, work.Finalizers = true, append(work.Finalizers, workv1.ManifestWorkFinalizer)
	}
	values := [][2]string{{"uid", "run-of-" + string(c.uid)}, {"status", string(condition.Status)}, {"reason", condition.Reason}}
	if c.succeeded {
		values = append(values, [2]string{"result-out", c.out}, [2]string{"result-launch", strconv.Itoa(c.ordinal)})
	}
	var manifest workv1.ManifestCondition
	for _, value := range values {
		manifest.StatusFeedbacks.Values = append(manifest.StatusFeedbacks.Values,
			workv1.FeedbackValue{Name: value[0], Value: workv1.FieldValue{Type: workv1.String, String: &value[1]}})
	}
	if c.done() {
		manifest.Conditions = []metav1.Condition{{Type: workv1.ManifestComplete, Status: metav1.ConditionTrue, Message: "results=;", LastTransitionTime: stamped(condition)[0].LastTransitionTime.Inner}}
	}
	work.Status.ResourceStatus.Manifests = []workv1.ManifestCondition{manifest}
}

// letGo is the agent, once it has removed the run of a work that is being deleted.
func (c *child) letGo() {
	work := copyOf(c.table.objects[c.name])
	c.sent = false
	work.SetFinalizers(slices.DeleteFunc(work.GetFinalizers(), func(name string) bool { return name == workv1.ManifestWorkFinalizer }))
	_, err := c.table.update(work)
	must(err)
}
