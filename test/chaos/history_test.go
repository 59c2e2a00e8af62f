package chaos

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// history is the life of each run, child, pod and journal in the test's namespaces.
type history struct {
	sync.Mutex
	now     revision
	writes  int
	objects []*object
	stored  map[string]*object
	byUID   map[types.UID]*object
	// tops are the objects that nothing owns, by name.
	tops map[string]*object
	// leader is the pod that has held the lease on CustomRuns since ledSince.
	leader   string
	ledSince revision
}

func newHistory() *history {
	return &history{stored: map[string]*object{}, byUID: map[types.UID]*object{}, tops: map[string]*object{}}
}

var watched = []string{
	"pods", "tekton.dev/taskruns", "tekton.dev/pipelineruns", "tekton.dev/customruns",
	"weft.dev/journals", "weft.dev/runconfigurations", "jobsmanager.raczylo.com/managedjobs",
}

func (h *history) apply(event change) error {
	h.Lock()
	defer h.Unlock()
	if at := event.KV.Revision; h.now != 0 && at != h.now && at != h.now+1 {
		return fmt.Errorf("revision %d follows %d, so writes were missed", at, h.now)
	}
	h.now = event.KV.Revision
	h.writes++

	key, value := strings.TrimPrefix(string(event.KV.Key), "/registry/"), event.KV.Value
	resource, _, ours := strings.Cut(key, "/"+namespacePrefix)
	switch {
	case event.Type == "DELETE":
		if o := h.stored[key]; o != nil {
			o.deleted, o.gone = cmp.Or(o.deleted, h.now), h.now
			delete(h.stored, key)
		}
		return nil
	case key == "leases/"+systemNamespace+"/"+leaseName:
		return h.applyLease(value)
	case !ours || !slices.Contains(watched, resource):
		return nil
	case resource == "pods":
		return h.applyPod(key, value)
	case resource == "weft.dev/journals":
		return h.applyJournal(key, value)
	default:
		return h.applyRun(key, value)
	}
}

func (h *history) applyLease(value []byte) error {
	var lease coordinationv1.Lease
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, &lease); err != nil {
		return err
	}
	if pod := holderOf(&lease); pod != "" && pod != h.leader {
		h.leader, h.ledSince = pod, h.now
	}
	return nil
}

func (h *history) track(key string, kind metav1.TypeMeta, meta *metav1.ObjectMeta) *object {
	o := h.stored[key]
	if o == nil {
		o = &object{TypeMeta: kind, namespace: meta.Namespace, name: meta.Name, uid: meta.UID, created: h.now, seen: time.Now()}
		if ref := metav1.GetControllerOf(meta); ref == nil {
			h.tops[o.name] = o
		} else if o.owner = h.byUID[ref.UID]; o.owner != nil {
			o.owner.owned = append(o.owner.owned, o)
			o.attempt = meta.Labels[weft.AttemptLabel]
			o.step = map[string]string{customRun: meta.Annotations[weft.PathAnnotation], pipelineRun: meta.Labels[tekton.PipelineTaskLabelKey]}[ref.Kind]
		}
		h.stored[key], h.byUID[o.uid], h.objects = o, o, append(h.objects, o)
	}
	o.hasFinalizer = slices.Contains(meta.Finalizers, weft.ChildFinalizer)
	if meta.DeletionTimestamp != nil {
		o.deleted = cmp.Or(o.deleted, h.now)
	}
	return o
}

func (h *history) applyPod(key string, value []byte) error {
	var stored corev1.Pod
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, &stored); err != nil {
		return err
	}
	o := h.track(key, metav1.TypeMeta{Kind: pod}, &stored.ObjectMeta)
	o.pod = &stored
	// Most pods have one step, and the phase trails its end.
	steps := stored.Status.ContainerStatuses
	if stored.Status.Phase == corev1.PodSucceeded || stored.Status.Phase == corev1.PodFailed || len(steps) == 1 && steps[0].State.Terminated != nil {
		o.finished = cmp.Or(o.finished, h.now)
	}
	return nil
}

func (h *history) applyRun(key string, value []byte) error {
	var stored struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta
		Status   json.RawMessage
	}
	if err := json.Unmarshal(value, &stored); err != nil {
		return err
	}
	o := h.track(key, stored.TypeMeta, &stored.Metadata)
	o.edited = o.edited || o.Kind == taskRun && bytes.Contains(value, []byte(editedWord))
	if len(stored.Status) == 0 {
		return nil
	}
	now, message, err := readStatus(o.Kind, stored.Status)
	o.message = message
	switch {
	case o.finished == 0 && now != outcome{}:
		o.finished, o.outcome = h.now, now
	case now != o.outcome:
		o.rewritten = &now
	}
	return err
}

// readStatus gives the zero outcome for a run that is going.
func readStatus(kind string, data []byte) (_ outcome, message string, _ error) {
	if kind == managedJob {
		var word string
		err := json.Unmarshal(data, &word)
		if word == "" || word == "pending" || word == "running" {
			return outcome{}, word, err
		}
		return outcome{succeeded: word == "succeeded", reason: word}, word, err
	}
	var status struct {
		Conditions      duckv1.Conditions
		Results         json.RawMessage
		LatestFinished  *struct{ Reason string }
		LatestSucceeded *struct{}
	}
	if err := json.Unmarshal(data, &status); err != nil || len(status.Conditions) == 0 {
		return outcome{}, "", err
	}
	switch condition := status.Conditions[0]; {
	case status.LatestFinished != nil:
		return outcome{succeeded: status.LatestSucceeded != nil, reason: status.LatestFinished.Reason}, condition.Message, nil
	case kind == runConfiguration || condition.IsUnknown():
		return outcome{}, condition.Message, nil
	default:
		return outcome{condition.IsTrue(), condition.Reason, string(status.Results)}, condition.Message, nil
	}
}

// applyJournal notes when each record was stored. The runs are small, so one segment holds all of a journal.
func (h *history) applyJournal(key string, value []byte) error {
	var segment v1alpha1.Journal
	if err := json.Unmarshal(value, &segment); err != nil {
		return err
	}
	run := h.track(key, segment.TypeMeta, &segment.ObjectMeta).owner
	if run == nil || segment.Spec.Segment != 0 {
		return fmt.Errorf("segment %d is not the first of a known run", segment.Spec.Segment)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(segment.Spec.Data))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		return err
	}
	added, extends := bytes.CutPrefix(text, run.journal)
	if !extends {
		if run.top().deleted != 0 || run.deleted != 0 {
			return nil // the collector took the journal before the controller saw that the run was gone
		}
		return fmt.Errorf("the journal was not appended to, but replaced:\n%s\nby\n%s", run.journal, text)
	}
	run.journal = text
	for line := range bytes.Lines(added) {
		var batch journal.Batch
		if err := json.Unmarshal(line, &batch); err != nil {
			return err
		}
		for _, stored := range batch.Records {
			run.records = append(run.records, record{stored, h.now})
		}
	}
	return nil
}
