package executor

import (
	"maps"
	"slices"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/compile/workerstep"
	"weft.dev/weft/internal/core/plan"
)

const cacheTTL = 7 * 24 * time.Hour

// reusable wraps the child so that a result from the cache or from a resumed run can replace it.
func (j Job) reusable(b *podBuilder, volumes storage, child plan.Child, task *tektonv1.TaskSpec) plan.Body {
	// Never reuse a clean-up task. The SDK enables caching for every task, and a hit would skip the clean-up.
	cleanup := j.Cleanup || j.Source.IsCleanup()
	var body plan.Reusable
	if cleanup {
		body.Never = plan.CleanupAlwaysRuns
	} else if j.reimports() {
		body.Never = "it has reimport"
	}
	if j.Caching.Enabled && j.Executor.Container != nil && !volumes.runScoped && !cleanup {
		body.Cache = &plan.Cache{TTL: cacheTTL, Subject: j.Pipeline, Key: j.Pipeline, ExplicitKey: j.Caching.Key != ""}
	}
	keyed := body.Cache != nil && j.Caching.Key != ""
	claims := slices.Clone(volumes.claims)
	for _, name := range slices.Sorted(maps.Keys(b.aliases)) {
		if source := claimSource(name); !keyed && b.mountsClaim(source) {
			claims = append(claims, tektonv1.WorkspaceBinding{Name: name, PersistentVolumeClaim: source.PersistentVolumeClaim})
		}
	}
	// The real TaskRun contains names that differ between runs, so fingerprint a reduced one with only what affects the result.
	keyChild := plan.Child{Build: func(plan.Attempt) (plan.Object, error) {
		spec := tektonv1.TaskRunSpec{TaskSpec: &tektonv1.TaskSpec{Description: fingerprint.Hash([]string{j.ComponentName, j.Caching.Key})}}
		if !keyed {
			spec = j.kubeflowCacheKey(b)
		}
		if body.Cache == nil {
			j.addResumeKey(&spec, b)
		} else if !keyed {
			j.addPodConfig(&spec, b)
		}
		spec.Workspaces = claims
		return &fingerprint.Container{Same: spec, Pod: j.authoredPod(b, volumes), Store: j.storeURL()}, nil
	}}
	pooled, inWorker := j.inWorker(b, task)
	if inWorker {
		keyChild = workerstep.Described(keyChild)
	}
	return fingerprint.OfferWithModes(j.claimOwner(), keyChild, claims, func(modes children.AccessModes) plan.Reusable {
		body := body
		body.Reject = func(earlier plan.Outcome, facts plan.Facts) string {
			if why := j.rejectForeignSpill(earlier); why != "" && !volumes.hasArtifacts {
				return why
			}
			if why := j.rejectUnreadable(earlier); why != "" {
				return why
			}
			return j.rejectIfFilesGone(earlier, modes, facts)
		}
		child := children.Inherit(j.Source, child, children.Options{AccessModes: modes, FromContainer: true, InFinally: j.Cleanup})
		if inWorker {
			child = pooled.Add(j.Source, child)
		}
		body.Then = child
		return body
	})
}

// rejectIfFilesGone returns why an earlier success cannot be reused, if some of its files have since been deleted. A later
// task would take that for an artifact with no file.
func (j Job) rejectIfFilesGone(earlier plan.Outcome, modes children.AccessModes, facts plan.Facts) string {
	_, bound := j.boundArtifacts()
	if _, counted := earlier.Results[data.FolderResult]; !counted {
		results := plan.MapOf(earlier.Results)
		mayHaveFiles := j.Executor.Container != nil && len(j.Component.Outputs.Artifacts) > 0 || protocol.ContainsSpilled(results)
		if mayHaveFiles && (j.Root != "" || bound || strings.Contains(results.JSON(), "://")) {
			return "its files were not counted when they were stored, so nothing shows that they are all still there"
		}
		return ""
	}
	request := agentstep.Archives{
		Store: agentstep.Store{URL: j.storeURL()}, Wanted: data.StoredIn(earlier.Results),
		ServiceAccount: j.Source.Spec.ServiceAccountName, PodTemplate: j.Source.PodTemplate, Subject: j.Pipeline,
		Annotations: map[string]string{istioInject: "false"},
	}
	switch stored := request.Wanted[0]; {
	case stored.Files == 0:
		return ""
	// The root has changed since.
	case protocol.IsRemote(stored.Folder) && !request.Store.MayHave(stored):
		scheme, rest, _ := strings.Cut(stored.Folder, "://")
		bucket, _, _ := strings.Cut(rest, "/")
		request.Store.URL = scheme + "://" + bucket
	// Nothing deletes from the run's own volume. And a success that needs a file of another volume was rejected already.
	case j.Root == "" && !bound, !request.Store.MayHave(stored):
		return ""
	default:
		request.Store.AccessModes = modes[request.Store.Claim()]
	}
	return request.WhyGone(facts)
}

// authoredPod returns the pod as its author specified it. It omits the launcher, and the artifacts' volume, on which each attempt
// has its own folder.
func (j Job) authoredPod(b *podBuilder, volumes storage) tektonv1.TaskRunSpec {
	main := b.main
	if j.Executor.Container == nil {
		main.Image = ""
	}
	workspace := slices.DeleteFunc(slices.Clone(volumes.mounts), func(mount corev1.VolumeMount) bool { return mount.MountPath != protocol.WorkspaceDir })
	main.VolumeMounts = slices.Concat(b.authoredMounts, workspace)
	return tektonv1.TaskRunSpec{
		TaskSpec:           &tektonv1.TaskSpec{Steps: append(slices.Clip(b.initSteps), main), Sidecars: b.sidecars, Volumes: b.volumes},
		ServiceAccountName: j.Source.Spec.ServiceAccountName, PodTemplate: b.mergeTemplate(j.Source.PodTemplate),
	}
}

func (b *podBuilder) mountsClaim(claim corev1.VolumeSource) bool {
	return slices.ContainsFunc(b.volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && *volume.PersistentVolumeClaim == *claim.PersistentVolumeClaim
	})
}

// kubeflowCacheKey returns what Kubeflow's cache key contains: the inputs, the outputs' names and types, the image and the
// unexpanded command.
func (j Job) kubeflowCacheKey(b *podBuilder) tektonv1.TaskRunSpec {
	step := tektonv1.Step{Image: b.main.Image, Script: fingerprint.Hash(j.Executor.Importer)}
	if container := j.Executor.Container; container != nil {
		step.Command, step.Args = container.Command, container.Args
	}
	spec := tektonv1.TaskRunSpec{TaskSpec: &tektonv1.TaskSpec{Description: fingerprint.Hash(declaredOutputs(j.Component)), Steps: []tektonv1.Step{step}}}
	defaulted := j.visibleDefaults()
	for prefix, inputs := range map[string]map[string]plan.Value{"": j.Inputs.Parameters, "artifacts.": j.Inputs.Artifacts} {
		for name, value := range inputs {
			text := value.JSON()
			if prefix == "" && slices.Contains(defaulted, name) {
				text = "default " + text
			}
			spec.Params = append(spec.Params, tektonv1.Param{Name: prefix + name, Value: children.ToTekton(plan.Text(text))})
		}
	}
	return spec
}

// addResumeKey adds the rest of the pod to the key of a task that is not cached. Only a resume uses that key.
func (j Job) addResumeKey(spec *tektonv1.TaskRunSpec, b *podBuilder) {
	main := &spec.TaskSpec.Steps[0]
	if container := j.Executor.Container; container != nil {
		_, _, main.Env = escapeForTekton(nil, nil, container.Env)
	}
	main.Env, main.SecurityContext = append(main.Env, b.main.Env...), b.main.SecurityContext
	for _, volume := range b.volumes {
		// Claims are a separate part of the fingerprint, by UID.
		if volume.PersistentVolumeClaim == nil {
			spec.TaskSpec.Volumes = append(spec.TaskSpec.Volumes, volume)
		}
	}
	main.VolumeMounts = b.main.VolumeMounts
	spec.TaskSpec.Steps, spec.TaskSpec.Sidecars = append(spec.TaskSpec.Steps, b.initSteps...), b.sidecars
	spec.ServiceAccountName, spec.PodTemplate = j.Source.Spec.ServiceAccountName, b.mergeTemplate(j.Source.PodTemplate)
	spec.ComputeResources = &b.main.ComputeResources
}
