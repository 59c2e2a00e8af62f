package trigger

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/kmap"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// maxRunBytes keeps the spec, the run that is starting and the outputs within one object.
const maxRunBytes = 512 << 10

// start puts a new run in status.starting, and marks it as handled. It returns why it cannot, or nil.
func (p *pass) start(due dueRun) *readiness {
	ref := v1alpha1.RunRef{Number: p.Status.RunCount + 1, RunTimes: due.times, Unmerged: due.unmerged}
	ref.Name = runName(p.Config.Name, p.Config.UID, ref.Number, due.cause)
	run, blocked := p.templateOf(due, ref)
	if blocked != nil {
		return blocked
	}
	if data, err := json.Marshal(run); err != nil {
		return notReady(ReasonInvalid, "spec.run: %v", err)
	} else if len(data) > maxRunBytes {
		return notReady(ReasonTooLarge, "spec.run with its params is %d KiB, and at most %d fit; pass large values as artifacts or files", len(data)>>10, maxRunBytes>>10)
	}
	if blocked := p.applyConcurrencyPolicy(due); blocked != nil {
		return blocked
	}
	if request := due.request; request != nil {
		ref.Request, request.Run, request.Started = request.ID, ref.Name, request.Started+1
	}
	due.markHandled()
	p.Status.RunCount, p.Status.Starting = ref.Number, &v1alpha1.StartingRun{RunRef: ref, Run: run}
	return nil
}

// templateOf returns a due run with its metadata and the value of every param, or why it cannot start yet.
func (p *pass) templateOf(due dueRun, ref v1alpha1.RunRef) (run v1alpha1.RunTemplate, blocked *readiness) {
	run = *cmp.Or(due.resume, &p.Config.Spec.Run)
	run.Labels = kmap.Union(run.Labels, map[string]string{
		weft.RunConfigurationLabel:       kmeta.ChildName(p.Config.Name, ""),
		weft.TriggerTypeLabel:            due.kind,
		weft.TriggerSourceLabel:          kmeta.ChildName(due.source, ""),
		weft.TriggerSourceNamespaceLabel: p.Config.Namespace,
	})
	own := map[string]string{
		weft.TriggerCauseAnnotation: due.detail, weft.RunNumberAnnotation: strconv.FormatInt(ref.Number, 10), weft.TriggerTimeAnnotation: due.times.TriggerTime,
		weft.ScheduledTimeAnnotation: due.times.ScheduledTime, weft.PreviousScheduledTimeAnnotation: due.times.PreviousScheduledTime,
	}
	maps.DeleteFunc(own, func(_, value string) bool { return value == "" })
	if run.Annotations = kmap.Union(run.Annotations, own); due.resume != nil {
		return run, nil
	}

	trigger, err := compile.TriggerOf(run.Labels, run.Annotations, p.now)
	if err != nil {
		return run, notReady(ReasonInvalid, "%v", err)
	}
	expander := paramExpander{
		Trigger: trigger, macros: run.Ref.Kind == v1alpha1.KindKFPPipeline, now: p.now, number: ref.Number,
		uuid: uuid.NewSHA1(uuid.Nil, fmt.Appendln(nil, p.Config.UID, ref.Name)).String(),
	}
	var params []v1alpha1.RunParam
	for _, param := range run.Params {
		if slices.ContainsFunc(due.params, func(given v1alpha1.RunParam) bool { return given.Name == param.Name }) {
			continue
		}
		expanded, err := expander.param(param)
		if err != nil {
			return run, notReady(ReasonInvalid, "param %q: %v", param.Name, err)
		}
		params = append(params, expanded)
	}
	run.Params, _, blocked = p.resolveOutputs(append(params, due.params...), due)
	return run, blocked
}

// runName includes the run's number, since the same cause occurs again when an edit is undone.
func runName(config string, uid types.UID, number int64, why cause) string {
	const maxPrefix = 32
	prefix := strings.ReplaceAll(config[:min(len(config), maxPrefix)], ".", "-")
	sum := sha256.Sum256(fmt.Appendln(nil, uid, why.kind, why.detail))
	return fmt.Sprintf("%s-%d-%x", strings.TrimRight(prefix, "-"), number, sum[:4])
}

// CustomRun builds the run in status.starting.
func CustomRun(config *v1alpha1.RunConfiguration) (*v1beta1.CustomRun, error) {
	starting := config.Status.Starting.DeepCopy()
	owner := metav1.OwnerReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.KindRunConfiguration, Name: config.Name, UID: config.UID, Controller: new(true)}
	return RunOf(metav1.ObjectMeta{Name: starting.Name, Namespace: config.Namespace, OwnerReferences: []metav1.OwnerReference{owner}}, starting.Run)
}

// ReferenceOf returns the name by which a run refers to a definition.
func ReferenceOf(ref v1alpha1.DefinitionRef) string {
	return strings.TrimSuffix(ref.Name+":"+ref.Version, ":")
}

// RunOf builds a run from a template whose params all have a value.
func RunOf(meta metav1.ObjectMeta, template v1alpha1.RunTemplate) (*v1beta1.CustomRun, error) {
	version := v1alpha1.SchemeGroupVersion.String()
	meta.Labels, meta.Annotations = kmap.Union(meta.Labels, template.Labels), kmap.Union(meta.Annotations, template.Annotations)
	run := &v1beta1.CustomRun{
		ObjectMeta: meta,
		Spec: v1beta1.CustomRunSpec{
			CustomRef:          &v1beta1.TaskRef{APIVersion: version, Kind: v1beta1.TaskKind(template.Ref.Kind), Name: ReferenceOf(template.Ref)},
			Workspaces:         template.Workspaces,
			ServiceAccountName: template.ServiceAccountName,
			Timeout:            template.Timeout,
		},
	}
	for _, param := range template.Params {
		run.Spec.Params = append(run.Spec.Params, v1beta1.Param{Name: param.Name, Value: *param.Value})
	}
	if len(template.Artifacts) > 0 {
		data, _ := json.Marshal(template.Artifacts) // strings always encode
		metav1.SetMetaDataAnnotation(&run.ObjectMeta, weft.ExportArtifactsAnnotation, string(data))
	}
	if template.PodTemplate != nil {
		data, err := json.Marshal(template.PodTemplate)
		if err != nil {
			return nil, fmt.Errorf("encoding the pod template: %w", err)
		}
		metav1.SetMetaDataAnnotation(&run.ObjectMeta, weft.PodTemplateAnnotation, string(data))
	}
	return run, nil
}

// Started records that the run in status.starting exists.
func Started(config *v1alpha1.RunConfiguration, uid types.UID) Decision {
	p := newPass(Facts{Config: config}, time.Time{})
	starting := p.Status.Starting
	starting.UID = uid
	p.Status.Starting, p.Status.Active = nil, append(p.Status.Active, starting.RunRef)
	p.recordEvent(corev1.EventTypeNormal, EventRunStarted, "started CustomRun %s for %s %s",
		starting.Name, starting.Run.Labels[weft.TriggerTypeLabel], starting.Run.Annotations[weft.TriggerCauseAnnotation])
	return p.Decision
}

// Refused records that the API server has rejected the run in status.starting for good. That counts as a failed run.
func Refused(config *v1alpha1.RunConfiguration, why error) Decision {
	p := newPass(Facts{Config: config}, time.Time{})
	p.recordFailure(p.Status.Starting.RunRef, reasonRefused, why.Error())
	if request := StatusOf(&p.Status, p.Status.Starting.Request); request != nil {
		request.Error = plain.ClipEnd(why.Error(), maxMessageBytes)
	}
	p.Status.Starting = nil
	return p.Decision
}

// Delayed records why the run in status.starting could not be created this time.
func Delayed(config *v1alpha1.RunConfiguration, why error, now time.Time) Decision {
	p := newPass(Facts{Config: config}, now)
	p.setReady(notReady(ReasonCannotCreate, "trying again to create CustomRun %s: %v", p.Status.Starting.Name, why))
	return p.Decision
}
