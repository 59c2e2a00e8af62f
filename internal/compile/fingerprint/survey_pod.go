package fingerprint

import (
	"cmp"
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// podSurvey goes through the containers of one Task.
type podSurvey struct {
	*survey
	// claims holds the volumes that are claims, by the name that a volumeMount gives.
	claims map[string]plan.Mount
}

func (s *survey) task(spec *tektonv1.TaskSpec, in scope) {
	in = in.withDefaults(declared(spec.Params))
	p := podSurvey{survey: s, claims: map[string]plan.Mount{}}
	for name, mount := range in.workspaces {
		// A step that mounts the workspace's volume itself gets past its subPath and its readOnly.
		p.claims["$(workspaces."+name+".volume)"] = plan.Mount{Claim: mount.Claim, ReadOnly: mount.ReadOnly}
		mount.ReadOnly = mount.ReadOnly || slices.ContainsFunc(spec.Workspaces, func(w tektonv1.WorkspaceDeclaration) bool { return w.Name == name && w.ReadOnly })
		s.mount(mount)
	}
	p.volumes(spec.Volumes, in)
	for _, template := range in.pods {
		p.volumes(template.Volumes, in)
		p.reads(corev1.Container{Env: template.Env}, in)
	}
	template := cmp.Or(spec.StepTemplate, &tektonv1.StepTemplate{})
	p.reads(*template.ToK8sContainer(), in)
	for i := range spec.Steps {
		p.step(&spec.Steps[i], template, in)
	}
	for i := range spec.Sidecars {
		sidecar := &spec.Sidecars[i]
		p.reads(*sidecar.ToK8sContainer(), in)
		s.image(in.text(sidecar.Image), sidecar.ImagePullPolicy, in)
	}
}

func (p podSurvey) step(step *tektonv1.Step, template *tektonv1.StepTemplate, in scope) {
	p.reads(*step.ToK8sContainer(), in)
	run := func(image string, hasCommand bool, in scope) {
		policy := cmp.Or(step.ImagePullPolicy, template.ImagePullPolicy)
		// Tekton asks the registry for the entrypoint, and runs the digest that it finds there.
		if !hasCommand && len(template.Command) == 0 {
			policy = corev1.PullAlways
		}
		p.image(in.text(image), policy, in)
	}
	if step.Ref == nil {
		run(cmp.Or(step.Image, template.Image), step.Script != "" || len(step.Command) > 0, in)
		return
	}
	called := scope{params: map[string]string{}, account: in.account, pods: in.pods}
	for _, param := range step.Params {
		called.set(param.Name, param.Value, in)
	}
	reference(p.survey, compile.KindStepAction, step.Ref.Name, step.Ref.ResolverRef, in, called, func(action *v1beta1.StepActionSpec) {
		called := called.withDefaults(declared(action.Params))
		p.reads(corev1.Container{Env: action.Env, VolumeMounts: action.VolumeMounts}, called)
		run(action.Image, action.Script != "" || len(action.Command) > 0, called)
	})
}

func (p podSurvey) volumes(volumes []corev1.Volume, in scope) {
	for _, volume := range volumes {
		p.configMapVolume(volume.ConfigMap, volume.Projected, in)
		if claim := volume.PersistentVolumeClaim; claim != nil {
			p.claims[in.text(volume.Name)] = plan.Mount{Claim: in.text(claim.ClaimName), ReadOnly: claim.ReadOnly}
		}
		if image := volume.Image; image != nil {
			in.pinnable = false
			p.image(in.text(image.Reference), image.PullPolicy, in)
		}
	}
}

// reads notes the ConfigMaps and the claims that a container names. Secrets stay out, so that rotating one costs nothing.
func (p podSurvey) reads(container corev1.Container, in scope) {
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
			p.readsKey(in.text(from.ConfigMapKeyRef.Name), in.text(from.ConfigMapKeyRef.Key))
		}
	}
	for _, from := range container.EnvFrom {
		if from.ConfigMapRef != nil {
			p.readsKey(in.text(from.ConfigMapRef.Name), "")
		}
	}
	for _, volumeMount := range container.VolumeMounts {
		mount, isClaim := p.claims[in.text(volumeMount.Name)]
		switch {
		case !isClaim:
		case unresolved(mount.Claim):
			p.Fingerprint[prefixVolumeClaim+mount.Claim] = plan.Unknown
		default:
			mount.ReadOnly = mount.ReadOnly || volumeMount.ReadOnly
			p.mount(inside(mount, in.text(volumeMount.SubPath+volumeMount.SubPathExpr)))
			p.volumeClaims = append(p.volumeClaims, mount.Claim)
		}
	}
}

func (s *survey) configMapVolume(plain *corev1.ConfigMapVolumeSource, projected *corev1.ProjectedVolumeSource, in scope) {
	read := func(name string, items []corev1.KeyToPath) {
		if len(items) == 0 {
			s.readsKey(in.text(name), "")
		}
		for _, item := range items {
			s.readsKey(in.text(name), in.text(item.Key))
		}
	}
	if plain != nil {
		read(plain.Name, plain.Items)
	}
	for _, source := range cmp.Or(projected, &corev1.ProjectedVolumeSource{}).Sources {
		if source.ConfigMap != nil {
			read(source.ConfigMap.Name, source.ConfigMap.Items)
		}
	}
}

func (s *survey) readsKey(configMap, key string) {
	if s.configMaps == nil {
		s.configMaps = map[string][]string{}
	}
	if unresolved(key) {
		key = ""
	}
	s.configMaps[configMap] = append(s.configMaps[configMap], key)
}

// configMap is read once the node's dependencies have ended, since one of them may write it.
func (s *survey) configMap(name string, keys []string) {
	part := fmt.Sprintf("%sConfigMap %.253s", prefixContent, name)
	if unresolved(name) || s.remote {
		s.Fingerprint[part] = plan.Unknown
		return
	}
	read := compile.ConfigMapKeys{Name: name}
	if !slices.Contains(keys, "") {
		read.Keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	}
	found, request, _ := ask(s, compile.ConfigMapDigestLookup, read, s.facts.After)
	s.readLater(request)
	if found.Unreadable {
		s.Fingerprint[part] = plan.Unknown
	} else if found.Digest != "" {
		s.Fingerprint[part] = found.Digest
	}
}
