package managedjob

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// The CRD's limits. They are checked here too, because the API server does not validate an embedded spec.
const (
	maxRetries     = 100
	maxNameLength  = 40
	minImageLength = 5
)

func (w *Workflow) checkFields() {
	if retries := w.Spec.Retries; retries != nil && (*retries < 0 || *retries > maxRetries) {
		w.report("retries", "got %d; write a number from 0 to %d", *retries, maxRetries)
	}
	if len(w.groups) == 0 {
		w.report("groups", "missing; give at least one group")
	}
	w.checkParams("params", w.Spec.Params)
	groups, jobs := map[string]*vertex{}, map[string]*vertex{}
	for _, g := range w.groups {
		unique := w.checkItem(&g.vertex, groups)
		if len(g.jobs) == 0 {
			w.report(g.field+".jobs", "missing; give at least one job")
		}
		taken := jobs
		if !unique {
			taken = map[string]*vertex{} // the group's name is a duplicate, so do not report each of its jobs as one too
		}
		for _, j := range g.jobs {
			w.checkItem(&j.vertex, taken)
			if len(j.image) < minImageLength || strings.ContainsFunc(j.image, unicode.IsSpace) {
				w.report(j.field+".image", "got %q; write an image of at least %d characters, with no spaces", j.image, minImageLength)
			}
		}
	}
}

// checkItem checks the name and params of a group or a job, and adds a valid name to taken.
func (w *Workflow) checkItem(v *vertex, taken map[string]*vertex) (unique bool) {
	w.checkParams(v.field+".params", v.Params)
	first, repeated := taken[v.key]
	switch {
	case len(v.Name) > maxNameLength || len(validation.IsDNS1123Label(strings.ToLower(v.Name))) > 0:
		w.report(v.field+".name", "got %q; write 1 to %d letters and digits, with '-' between them", v.Name, maxNameLength)
	case repeated:
		w.report(v.field+".name", "this and spec.%s are both named %q; rename one", first.field, v.key)
	default:
		taken[v.key] = v
	}
	return !repeated
}

func (w *Workflow) checkParams(field string, params v1beta1.Params) {
	if policy := params.RestartPolicy; !slices.Contains([]corev1.RestartPolicy{"", corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure}, policy) {
		w.report(field+".restartPolicy", "got %q; write Never or OnFailure", policy)
	}
	if policy := params.ImagePullPolicy; !slices.Contains([]corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, policy) {
		w.report(field+".imagePullPolicy", "got %q; write Always, IfNotPresent or Never", policy)
	}
	if params.ServiceAccount != "" {
		w.checkObjectName(field+".serviceAccount", params.ServiceAccount)
	}
	for i, secret := range params.ImagePullSecrets {
		w.checkObjectName(fmt.Sprintf("%s.imagePullSecrets[%d].name", field, i), secret.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(params.Labels)) {
		if errs := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(params.Labels[key])...); len(errs) > 0 {
			w.report(field+".labels."+key, "%s", errs[0])
		}
	}
	w.checkMounts(field+".volumeMount", params.VolumeMount)
	w.checkMounts(field+".volumeMounts", params.VolumeMounts)
}

func (w *Workflow) checkObjectName(field, name string) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		w.report(field, "got %q; write an object's name, of lower-case letters, digits, '-' and '.'", name)
	}
}

func (w *Workflow) checkMounts(field string, mounts []corev1.VolumeMount) {
	for i, mount := range mounts {
		if folder := path.Clean(mount.MountPath) + "/"; strings.HasPrefix(folder, "/tekton/") && !strings.HasPrefix(folder, "/tekton/home/") {
			w.report(fmt.Sprintf("%s[%d].mountPath", field, i), "Tekton keeps /tekton, except /tekton/home, for itself; mount it elsewhere")
		}
		if strings.HasPrefix(mount.Name, "tekton-internal-") {
			w.report(fmt.Sprintf("%s[%d].name", field, i), "Tekton keeps names that start with tekton-internal- for itself; rename the volume")
		}
	}
}
