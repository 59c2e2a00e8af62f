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
	// claims contains the volumes that are claims, by the name that a volumeMount gives.
	claims map[string]plan.Mount
}

func (c *collector) addTask(spec *tektonv1.TaskSpec, in scope) {
	in = in.withDefaults(declared(spec.Params))
	p := podCollector{collector: c, claims: map[string]plan.Mount{}}
	for name, mount := range in.workspaces {
		// A step that mounts the workspace's volume directly bypasses the workspace's subPath and its declared readOnly.
		p.claims["$(workspaces."+name+".volume)"] = plan.Mount{Claim: mount.Claim, ReadOnly: mount.ReadOnly}
		mount.ReadOnly = mount.ReadOnly || slices.ContainsFunc(spec.Workspaces, func(w tektonv1.WorkspaceDeclaration) bool { return w.Name == name && w.ReadOnly })
		c.addMount(mount)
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
		c.addImage(in.substitute(sidecar.Image), sidecar.ImagePullPolicy, in)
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

// addContainer collects the ConfigMaps and the claims that a container names. Secrets are left out, so that rotating one
// causes no cache miss.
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

func (c *collector) addConfigMapVolume(plain *corev1.ConfigMapVolumeSource, projected *corev1.ProjectedVolumeSource, in scope) {
	read := func(name string, items []corev1.KeyToPath) {
		if len(items) == 0 {
			c.addConfigMapKey(in.substitute(name), "")
		}
		for _, item := range items {
			c.addConfigMapKey(in.substitute(name), in.substitute(item.Key))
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

func (c *collector) addConfigMapKey(configMap, key string) {
	if c.configMaps == nil {
		c.configMaps = map[string][]string{}
	}
	if unresolved(key) {
		key = ""
	}
	c.configMaps[configMap] = append(c.configMaps[configMap], key)
}

// addConfigMap adds a ConfigMap's digest. It is read after the node's dependencies have ended, since one of them may write it.
func (c *collector) addConfigMap(name string, keys []string) {
	part := fmt.Sprintf("%sConfigMap %.253s", prefixContent, name)
	if unresolved(name) || c.remote {
		c.Fingerprint[part] = plan.Unknown
		return
	}
	read := compile.ConfigMapKeys{Name: name}
	if !slices.Contains(keys, "") {
		read.Keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	}
	found, request, _ := lookUp(c, compile.ConfigMapDigestLookup, read, c.facts.After)
	c.addUnpinned(request)
	if found.Unreadable {
		c.Fingerprint[part] = plan.Unknown
	} else if found.Digest != "" {
		c.Fingerprint[part] = found.Digest
	}
}
