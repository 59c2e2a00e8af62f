package trigger

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/kmap"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// maxRunBytes keeps the spec, the run that is starting and the outputs within one object.
const maxRunBytes = 512 << 10

// start puts a new run in status.starting, and marks the due triggers as handled. It returns why it cannot, or nil.
func (p *pass) start(due due, params []v1alpha1.RunParam) *readiness {
	number := p.Status.RunCount + 1
	run := p.Config.Spec.Run
	run.Params = params
	run.Labels = kmap.Union(run.Labels, map[string]string{
		weft.RunConfigurationLabel:       kmeta.ChildName(p.Config.Name, ""),
		weft.TriggerTypeLabel:            due.cause.kind,
		weft.TriggerSourceLabel:          kmeta.ChildName(due.cause.source, ""),
		weft.TriggerSourceNamespaceLabel: p.Config.Namespace,
	})
	run.Annotations = kmap.Union(run.Annotations, map[string]string{
		weft.TriggerCauseAnnotation: due.cause.detail,
		weft.RunNumberAnnotation:    strconv.FormatInt(number, 10),
	})
	if data, err := json.Marshal(run); err != nil {
		return notReady(ReasonInvalid, "spec.run: %v", err)
	} else if len(data) > maxRunBytes {
		return notReady(ReasonTooLarge, "spec.run with its params is %d KiB, and at most %d fit; pass large values as artifacts or files", len(data)>>10, maxRunBytes>>10)
	}

	p.Status.RunCount, p.Status.Triggers = number, due.handled
	p.Status.Starting = &v1alpha1.StartingRun{RunRef: v1alpha1.RunRef{Name: runName(p.Config, number, *due.cause), Number: number}, Run: run}
	if !due.scheduled.IsZero() {
		p.Status.LastScheduleTime = new(metav1.NewTime(due.scheduled))
	}
	return nil
}

// runName includes the run's number, since the same cause occurs again when an edit is undone.
func runName(config *v1alpha1.RunConfiguration, number int64, why cause) string {
	const maxPrefix = 32
	prefix := strings.ReplaceAll(config.Name[:min(len(config.Name), maxPrefix)], ".", "-")
	sum := sha256.Sum256(fmt.Appendln(nil, config.UID, why.kind, why.detail))
	return fmt.Sprintf("%s-%d-%x", strings.TrimRight(prefix, "-"), number, sum[:4])
}

// CustomRun builds the run in status.starting.
func CustomRun(config *v1alpha1.RunConfiguration) (*v1beta1.CustomRun, error) {
	starting := config.Status.Starting.DeepCopy()
	template, version := starting.Run, v1alpha1.SchemeGroupVersion.String()
	run := &v1beta1.CustomRun{
		ObjectMeta: metav1.ObjectMeta{
			Name: starting.Name, Namespace: config.Namespace, Labels: template.Labels, Annotations: template.Annotations,
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: version, Kind: v1alpha1.KindRunConfiguration, Name: config.Name, UID: config.UID, Controller: new(true),
			}},
		},
		Spec: v1beta1.CustomRunSpec{
			CustomRef:          &v1beta1.TaskRef{APIVersion: version, Kind: v1beta1.TaskKind(template.Ref.Kind), Name: template.Ref.Name},
			Workspaces:         template.Workspaces,
			ServiceAccountName: template.ServiceAccountName,
			Timeout:            template.Timeout,
		},
	}
	for _, param := range template.Params {
		run.Spec.Params = append(run.Spec.Params, v1beta1.Param{Name: param.Name, Value: *param.Value})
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
	p.Status.Starting = nil
	return p.Decision
}

// Delayed records why the run in status.starting could not be created this time.
func Delayed(config *v1alpha1.RunConfiguration, why error, now time.Time) Decision {
	p := newPass(Facts{Config: config}, now)
	p.setReady(notReady(ReasonCannotCreate, "trying again to create CustomRun %s: %v", p.Status.Starting.Name, why))
	return p.Decision
}
