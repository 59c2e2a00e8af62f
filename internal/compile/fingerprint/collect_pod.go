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

// podCollector goes through the containers of one Task.
type podCollector struct {
	*collector
	// claims holds the volumes that are claims, by the name that a volumeMount gives.
	claims map[string]plan.Mount
}

func (s *collector) addTask(spec *tektonv1.TaskSpec, in scope) {
	in = in.withDefaults(declared(spec.Params))
	p := podCollector{collector: s, claims: map[string]plan.Mount{}}
	for name, mount := range in.workspaces {
		// A step that mounts the workspace's volume itself gets past its subPath and its readOnly.
		p.claims["$(workspaces."+name+".volume)"] = plan.Mount{Claim: mount.Claim, ReadOnly: mount.ReadOnly}
		mount.ReadOnly = mount.ReadOnly || slices.ContainsFunc(spec.Workspaces, func(w tektonv1.WorkspaceDeclaration) bool { return w.Name == name && w.ReadOnly })
		s.addMount(mount)
	}
	p.addVolumes(spec.Volumes, in)
	for _, template := range in.pods {
		p.addVolumes(template.Volumes, in)
		p.addContainer(corev1.Container{Env: template.Env}, in)
	}
	template := cmp.Or(spec.StepTemplate, &tektonv1.StepTemplate{})
	p.addContainer(*template.ToK8sContainer(), in)
	for i := range spec.Steps {
		p.addStep(&spec.Steps[i], template, in)
	}
	for i := range spec.Sidecars {
		sidecar := &spec.Sidecars[i]
		p.addContainer(*sidecar.ToK8sContainer(), in)
		s.addImage(in.substitute(sidecar.Image), sidecar.ImagePullPolicy, in)
	}
}

func (p podCollector) addStep(step *tektonv1.Step, template *tektonv1.StepTemplate, in scope) {
	p.addContainer(*step.ToK8sContainer(), in)
	run := func(image string, hasCommand bool, in scope) {
		policy := cmp.Or(step.ImagePullPolicy, template.ImagePullPolicy)
		// Tekton asks the registry for the entrypoint, and runs the digest that it finds there.
		if !hasCommand && len(template.Command) == 0 {
			policy = corev1.PullAlways
		}
		p.addImage(in.substitute(image), policy, in)
	}
	if step.Ref == nil {
		run(cmp.Or(step.Image, template.Image), step.Script != "" || len(step.Command) > 0, in)
		return
	}
	called := scope{params: map[string]string{}, serviceAccount: in.serviceAccount, pods: in.pods}
	for _, param := range step.Params {
		called.set(param.Name, param.Value, in)
	}
	followReference(p.collector, compile.KindStepAction, step.Ref.Name, step.Ref.ResolverRef, in, called, func(action *v1beta1.StepActionSpec) {
		called := called.withDefaults(declared(action.Params))
		p.addContainer(corev1.Container{Env: action.Env, VolumeMounts: action.VolumeMounts}, called)
		run(action.Image, action.Script != "" || len(action.Command) > 0, called)
	})
}

func (p podCollector) addVolumes(volumes []corev1.Volume, in scope) {
	for _, volume := range volumes {
		p.addConfigMapVolume(volume.ConfigMap, volume.Projected, in)
		if claim := volume.PersistentVolumeClaim; claim != nil {
			p.claims[in.substitute(volume.Name)] = plan.Mount{Claim: in.substitute(claim.ClaimName), ReadOnly: claim.ReadOnly}
		}
		if image := volume.Image; image != nil {
			in.pinnable = false
			p.addImage(in.substitute(image.Reference), image.PullPolicy, in)
		}
	}
}

// addContainer notes the ConfigMaps and the claims that a container names. Secrets stay out, so that rotating one costs nothing.
func (p podCollector) addContainer(container corev1.Container, in scope) {
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
			p.addConfigMapKey(in.substitute(from.ConfigMapKeyRef.Name), in.substitute(from.ConfigMapKeyRef.Key))
		}
	}
	for _, from := range container.EnvFrom {
		if from.ConfigMapRef != nil {
			p.addConfigMapKey(in.substitute(from.ConfigMapRef.Name), "")
		}
	}
	for _, volumeMount := range container.VolumeMounts {
		mount, isClaim := p.claims[in.substitute(volumeMount.Name)]
		switch {
		case !isClaim:
		case unresolved(mount.Claim):
			p.Fingerprint[prefixVolumeClaim+mount.Claim] = plan.Unknown
		default:
			mount.ReadOnly = mount.ReadOnly || volumeMount.ReadOnly
			p.addMount(subMount(mount, in.substitute(volumeMount.SubPath+volumeMount.SubPathExpr)))
			p.volumeClaims = append(p.volumeClaims, mount.Claim)
		}
	}
}

func (s *collector) addConfigMapVolume(plain *corev1.ConfigMapVolumeSource, projected *corev1.ProjectedVolumeSource, in scope) {
	read := func(name string, items []corev1.KeyToPath) {
		if len(items) == 0 {
			s.addConfigMapKey(in.substitute(name), "")
		}
		for _, item := range items {
			s.addConfigMapKey(in.substitute(name), in.substitute(item.Key))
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

func (s *collector) addConfigMapKey(configMap, key string) {
	if s.configMaps == nil {
		s.configMaps = map[string][]string{}
	}
	if unresolved(key) {
		key = ""
	}
	s.configMaps[configMap] = append(s.configMaps[configMap], key)
}

// addConfigMap is read once the node's dependencies have ended, since one of them may write it.
func (s *collector) addConfigMap(name string, keys []string) {
	part := fmt.Sprintf("%sConfigMap %.253s", prefixContent, name)
	if unresolved(name) || s.remote {
		s.Fingerprint[part] = plan.Unknown
		return
	}
	read := compile.ConfigMapKeys{Name: name}
	if !slices.Contains(keys, "") {
		read.Keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	}
	found, request, _ := lookUp(s, compile.ConfigMapDigestLookup, read, s.facts.After)
	s.addUnpinned(request)
	if found.Unreadable {
		s.Fingerprint[part] = plan.Unknown
	} else if found.Digest != "" {
		s.Fingerprint[part] = found.Digest
	}
}
