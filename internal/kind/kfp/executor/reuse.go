package executor

import (
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
)

const cacheTTL = 7 * 24 * time.Hour

// offer lets the cache or a resumed run stand in for the child.
func (j Job) offer(d *draft, volumes storage, child plan.Child) plan.Body {
	// The SDK turns caching on for all tasks, and a hit would leave in place what clean-up should remove.
	cleanup := j.Cleanup || j.Source.IsCleanup()
	var body plan.Reusable
	if cleanup {
		body.Never = plan.CleanupAlwaysRuns
	} else if j.reimports() {
		body.Never = "it has reimport"
	}
	if !volumes.holdsArtifacts {
		body.Reject = j.spilledElsewhere
	}
	if j.Caching.Enabled && j.Executor.Container != nil && !volumes.passing && !cleanup {
		body.Cache = &plan.Cache{TTL: cacheTTL, Subject: j.Pipeline, Key: j.Pipeline, Vouched: j.Caching.Key != ""}
	}
	keyed := body.Cache != nil && j.Caching.Key != ""
	claims := slices.Clone(volumes.claims)
	for _, name := range kfpvalue.SortedKeys(d.aliases) {
		if source := claimSource(name); !keyed && d.mounts(source) {
			claims = append(claims, tektonv1.WorkspaceBinding{Name: name, PersistentVolumeClaim: source.PersistentVolumeClaim})
		}
	}
	// The real TaskRun names its run, so the fingerprint is taken of one that holds only what counts.
	essence := plan.Child{Build: func(plan.Attempt) (plan.Object, error) {
		spec := tektonv1.TaskRunSpec{TaskSpec: &tektonv1.TaskSpec{Description: fingerprint.Hash([]string{j.ComponentName, j.Caching.Key})}}
		if !keyed {
			spec = j.upstreamKey(d)
		}
		if body.Cache == nil {
			j.addSurroundings(&spec, d)
		} else if !keyed {
			j.addSetting(&spec, d)
		}
		spec.Workspaces = claims
		return &fingerprint.Container{Same: spec, Pod: j.authoredPod(d, volumes)}, nil
	}}
	return fingerprint.OfferWithModes(j.claimOwner(), essence, claims, func(modes children.AccessModes) plan.Reusable {
		body := body
		body.Then = children.Inherit(j.Source, child, children.Options{AccessModes: modes, FromContainer: true, InFinally: j.Cleanup})
		return body
	})
}

// authoredPod leaves out the launcher, and the artifacts' volume, where each execution has a folder of its own.
func (j Job) authoredPod(d *draft, volumes storage) tektonv1.TaskRunSpec {
	main := d.main
	if j.Executor.Container == nil {
		main.Image = ""
	}
	workspace := slices.DeleteFunc(slices.Clone(volumes.mounts), func(mount corev1.VolumeMount) bool { return mount.MountPath != protocol.WorkspaceDir })
	main.VolumeMounts = slices.Concat(d.ownMounts, workspace)
	return tektonv1.TaskRunSpec{
		TaskSpec:           &tektonv1.TaskSpec{Steps: append(slices.Clip(d.before), main), Sidecars: d.sidecars, Volumes: d.volumes},
		ServiceAccountName: j.Source.Spec.ServiceAccountName, PodTemplate: d.templateOver(j.Source.PodTemplate),
	}
}

func (d *draft) mounts(claim corev1.VolumeSource) bool {
	return slices.ContainsFunc(d.volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && *volume.PersistentVolumeClaim == *claim.PersistentVolumeClaim
	})
}

// upstreamKey holds what upstream's cache key does: the inputs, the outputs' names and types, the image and the unexpanded command.
func (j Job) upstreamKey(d *draft) tektonv1.TaskRunSpec {
	step := tektonv1.Step{Image: d.main.Image, Script: fingerprint.Hash(j.Executor.Importer)}
	if container := j.Executor.Container; container != nil {
		step.Command, step.Args = container.Command, container.Args
	}
	spec := tektonv1.TaskRunSpec{TaskSpec: &tektonv1.TaskSpec{Description: fingerprint.Hash(declared(j.Component)), Steps: []tektonv1.Step{step}}}
	notPresent := j.notPresent()
	for prefix, inputs := range map[string]map[string]plan.Value{"": j.Inputs.Parameters, "artifacts.": j.Inputs.Artifacts} {
		for name, value := range inputs {
			text := value.JSON()
			if prefix == "" && slices.Contains(notPresent, name) {
				text = "default " + text
			}
			spec.Params = append(spec.Params, tektonv1.Param{Name: prefix + name, Value: children.ToTekton(plan.Text(text))})
		}
	}
	return spec
}

// addSurroundings adds what else counts when a task that is not cached is resumed.
func (j Job) addSurroundings(spec *tektonv1.TaskRunSpec, d *draft) {
	main := &spec.TaskSpec.Steps[0]
	if container := j.Executor.Container; container != nil {
		_, _, main.Env = hideFromTekton(nil, nil, container.Env)
	}
	main.Env, main.SecurityContext = append(main.Env, d.main.Env...), d.main.SecurityContext
	for _, volume := range d.volumes {
		// Claims count apart, by their UID.
		if volume.PersistentVolumeClaim == nil {
			spec.TaskSpec.Volumes = append(spec.TaskSpec.Volumes, volume)
		}
	}
	main.VolumeMounts = d.main.VolumeMounts
	spec.TaskSpec.Steps, spec.TaskSpec.Sidecars = append(spec.TaskSpec.Steps, d.before...), d.sidecars
	spec.ServiceAccountName, spec.PodTemplate = j.Source.Spec.ServiceAccountName, d.templateOver(j.Source.PodTemplate)
	spec.ComputeResources = &d.main.ComputeResources
}
