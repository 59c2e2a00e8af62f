package children

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// This file keeps pods that share a PersistentVolumeClaim on one node, by pod affinity. Two rules of the scheduler shape it:
//
// First, only pods that match all of a pod's required terms count, so Weft adds at most one required term.
//
// Second, if no pod matches, the scheduler admits a pod that matches its own terms. So a term that the pod itself matches
// never waits for a pod that is gone.
const (
	// AffinityAssistant is Tekton's annotation that requires a pod to run beside that affinity assistant.
	AffinityAssistant = "pipeline.tekton.dev/affinity-assistant"
	// assistantLabel contains an affinity assistant's name, on its pod.
	assistantLabel = "app.kubernetes.io/instance"
	// claimLabelPrefix, with a hash of a claim's name after it, is a label on the pods that mount the claim.
	claimLabelPrefix = "claim." + weft.GroupName + "/"
	// unmounted is that label's value on a pod that does not mount the claim, but inherits the label from its PipelineRun.
	unmounted = "unmounted"
)

// affinity is the terms that Weft adds to a pod's own.
type affinity struct {
	required  *corev1.PodAffinityTerm
	preferred []corev1.PodAffinityTerm
}

func (in inheritor) setTaskRunAffinity(run *tektonv1.TaskRun) {
	names := ClaimNames(run.Spec.Workspaces)
	if in.FromContainer {
		names = volumeClaims(run.Spec.TaskSpec)
	}
	claims := in.claims(append(names, in.Claims...))
	terms := claimAffinity(claims, run.Spec.PodTemplate, run.Labels)
	for _, c := range claims {
		if c.Assistant != "" {
			terms = terms.without(c)
		}
	}
	switch assistants := in.assistantsFor(claims, run.Spec.PodTemplate); {
	case len(assistants) == 0:
	case in.inFinally():
		// A cancelled parent deletes its assistant, and Tekton's own term would then wait for ever.
		run.Labels[assistantLabel] = assistants[0]
		terms.required = new(sameNodeTerm(assistantLabel, metav1.LabelSelectorOpIn, assistants[0]))
	default:
		// Use Tekton's own term. It makes the pod wait for an assistant that has no node yet, which is right here.
		run.Annotations[AffinityAssistant], terms.required = assistants[0], nil
	}
	run.Spec.PodTemplate = in.withAffinity(run.Spec.PodTemplate, terms)
}

// assistantsFor returns the affinity assistants that a pod may follow. The assistant of a ReadWriteMany claim counts only
// if the pod has no other. It does not count at all for a finally task, or for a pod that selects other nodes than the
// parent, such as a GPU task whose parent is on CPU nodes.
func (in inheritor) assistantsFor(claims []claim, template *pod.Template) []string {
	needed := assistantsOf(slices.DeleteFunc(slices.Clone(claims), claim.needsNoAffinity))
	if len(needed) > 0 || in.inFinally() || nodePool(template) != nodePool(in.source.PodTemplate) {
		return needed
	}
	return assistantsOf(claims)
}

// setPipelineRunAffinity places the affinity assistants that Tekton creates for a child PipelineRun, and so the pods that
// follow them. Assistants take their labels from the PipelineRun, and their affinity from its taskRunTemplate.
func (in inheritor) setPipelineRunAffinity(run *tektonv1.PipelineRun) error {
	claims := slices.DeleteFunc(in.claims(ClaimNames(run.Spec.Workspaces)), claim.needsNoAffinity)
	if len(claims) == 0 {
		return nil
	}
	template, assistants := run.Spec.TaskRunTemplate.PodTemplate, assistantsOf(claims)
	// No two PipelineRuns share a node in that mode, so affinity cannot help.
	if in.source.Inherited.Isolated {
		return isolationError(claims)
	}
	terms := claimAffinity(claims, template, run.Labels)
	ofTasks := terms
	if len(assistants) > 0 {
		terms.required, ofTasks = in.assistantTerm(assistants, run), affinity{}
	}
	run.Spec.TaskRunTemplate.PodTemplate = in.withAffinity(template, terms)

	// Give each task its own affinity, for two reasons. A task that mounts no claim may run anywhere. And Tekton adds an
	// assistant's anti-affinity to the shared template in place, which would keep the first tasks away from that very
	// assistant.
	base := cmp.Or(cmp.Or(template, &pod.Template{}).Affinity, in.source.Inherited.DefaultAffinity, &corev1.Affinity{})
	for _, task := range in.tasksOf(run) {
		spec := taskRunSpec(run, task.Name)
		spec.PodTemplate = cmp.Or(spec.PodTemplate.DeepCopy(), &pod.Template{})
		spec.PodTemplate.Affinity = cmp.Or(spec.PodTemplate.Affinity, base.DeepCopy())
		mounted := claimsOfTask(task, run.Spec.Workspaces)
		own := ofTasks
		for _, c := range claims {
			if !slices.Contains(mounted, c.name) {
				own = own.without(c)
				spec.Metadata = withLabel(spec.Metadata, claimLabel(c.name), unmounted)
			}
		}
		spec.PodTemplate = in.withAffinity(spec.PodTemplate, own)
	}
	return nil
}

func isolationError(claims []claim) error {
	for _, c := range claims {
		if c.Assistant != "" && c.isSingleNode() {
			return fmt.Errorf("the ReadWriteOnce claim %q is mounted on the parent PipelineRun's node, where coschedule: isolate-pipelinerun "+
				"allows no other PipelineRun; use a ReadWriteMany claim, or run the Pipeline's tasks in a Graph", c.name)
		}
	}
	return nil
}

// assistantTerm returns a term that selects the parent's assistants, given in names, and the child's own. A task whose
// name Weft does not know gets this term as well as Tekton's, and only the child's assistant can match both.
func (in inheritor) assistantTerm(names []string, run *tektonv1.PipelineRun) *corev1.PodAffinityTerm {
	names = append(names, AssistantName("", run.Name))
	for _, binding := range run.Spec.Workspaces {
		if binding.PersistentVolumeClaim != nil || binding.VolumeClaimTemplate != nil {
			names = append(names, AssistantName(binding.Name, run.Name))
		}
	}
	term := sameNodeTerm(assistantLabel, metav1.LabelSelectorOpIn, names...)
	if !in.inFinally() {
		// Keep the child's assistant from matching itself, so that it waits until the parent's has a node.
		term.MismatchLabelKeys = []string{assistantLabel}
	}
	return &term
}

// claimsOfTask includes the workspaces that Tekton propagates to an embedded task which only mentions them.
func claimsOfTask(task tektonv1.PipelineTask, workspaces []tektonv1.WorkspaceBinding) []string {
	embedded, _ := json.Marshal(task.TaskSpec) // API types always encode
	return ClaimNames(slices.DeleteFunc(slices.Clone(workspaces), func(w tektonv1.WorkspaceBinding) bool {
		bound := slices.ContainsFunc(task.Workspaces, func(b tektonv1.WorkspacePipelineTaskBinding) bool { return cmp.Or(b.Workspace, b.Name) == w.Name })
		return !bound && !strings.Contains(string(embedded), "workspaces."+w.Name+".")
	}))
}

func withLabel(metadata *tektonv1.PipelineTaskMetadata, key, value string) *tektonv1.PipelineTaskMetadata {
	metadata = cmp.Or(metadata.DeepCopy(), &tektonv1.PipelineTaskMetadata{})
	labels := map[string]string{key: value}
	maps.Copy(labels, metadata.Labels)
	metadata.Labels = labels
	return metadata
}

func assistantsOf(claims []claim) []string {
	var names []string
	for _, c := range claims {
		if c.Assistant != "" && !slices.Contains(names, c.Assistant) {
			names = append(names, c.Assistant)
		}
	}
	return names
}

// claimAffinity labels a pod with its claims, and returns the terms that keep it with the other pods that mount them. It
// requires the node of the first single-node claim, and prefers the nodes of all claims.
func claimAffinity(claims []claim, template *pod.Template, labels map[string]string) affinity {
	var terms affinity
	for _, c := range claims {
		if c.needsNoAffinity() {
			continue
		}
		key, pool := claimLabel(c.name), nodePool(template)
		labels[key] = pool
		if terms.required == nil && c.isSingleNode() {
			terms.required = new(sameNodeTerm(key, metav1.LabelSelectorOpIn, pool))
		}
		mounts := sameNodeTerm(key, metav1.LabelSelectorOpExists)
		mounts.LabelSelector.MatchExpressions = append(mounts.LabelSelector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{unmounted}})
		terms.preferred = append(terms.preferred, mounts)
	}
	return terms
}

func claimLabel(name string) string { return claimLabelPrefix + shortHash([]byte(name)) }

// nodePool returns a hash that is equal for pods that may run on the same nodes. Required affinity applies only within
// one pool. A GPU task often starts while the pod before it, on a CPU node, is still terminating. If that pod made it
// unschedulable, the scheduler might not try again for five minutes.
func nodePool(template *pod.Template) string {
	template = cmp.Or(template, &pod.Template{})
	nodes := cmp.Or(cmp.Or(template.Affinity, &corev1.Affinity{}).NodeAffinity, &corev1.NodeAffinity{})
	data, _ := json.Marshal(pod.Template{ // API types always encode
		NodeSelector: template.NodeSelector, Tolerations: template.Tolerations,
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: nodes.RequiredDuringSchedulingIgnoredDuringExecution,
		}},
	})
	return shortHash(data)
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:8])
}

func sameNodeTerm(key string, operator metav1.LabelSelectorOperator, values ...string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}},
	}
}

// firstRequirement returns the first requirement of a term, which is the one that tells Weft's terms apart.
func firstRequirement(term corev1.PodAffinityTerm) metav1.LabelSelectorRequirement {
	if term.LabelSelector == nil || len(term.LabelSelector.MatchExpressions) == 0 {
		return metav1.LabelSelectorRequirement{}
	}
	return term.LabelSelector.MatchExpressions[0]
}

func (a affinity) without(c claim) affinity {
	isOfClaim := func(term corev1.PodAffinityTerm) bool { return firstRequirement(term).Key == claimLabel(c.name) }
	if a.required != nil && isOfClaim(*a.required) {
		a.required = nil
	}
	a.preferred = slices.DeleteFunc(slices.Clone(a.preferred), isOfClaim)
	return a
}

// withAffinity returns a copy of the template with the terms added. If the template has a required term already, no pod
// could match both, so Weft's term becomes a preferred one.
func (in inheritor) withAffinity(template *pod.Template, a affinity) *pod.Template {
	const weight = 100
	if a.required == nil && len(a.preferred) == 0 {
		return template
	}
	template = cmp.Or(template.DeepCopy(), &pod.Template{})
	template.Affinity = cmp.Or(template.Affinity, in.source.Inherited.DefaultAffinity.DeepCopy(), in.DefaultAffinity.DeepCopy(), &corev1.Affinity{})
	terms := cmp.Or(template.Affinity.PodAffinity, &corev1.PodAffinity{})
	template.Affinity.PodAffinity = terms
	switch {
	case a.required == nil:
	case len(terms.RequiredDuringSchedulingIgnoredDuringExecution) == 0:
		terms.RequiredDuringSchedulingIgnoredDuringExecution = []corev1.PodAffinityTerm{*a.required}
	default:
		a.preferred = append(slices.Clip(a.preferred), *a.required)
	}
	for _, term := range a.preferred {
		terms.PreferredDuringSchedulingIgnoredDuringExecution = append(terms.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.WeightedPodAffinityTerm{Weight: weight, PodAffinityTerm: term})
	}
	return template
}

// WithoutClaimAffinity returns the pod template of a child PipelineRun's task as it was before Inherit. A custom task
// there places its own pods, and its fingerprints must not contain the names of one run's assistants.
func WithoutClaimAffinity(template *pod.Template) *pod.Template {
	if template == nil || template.Affinity == nil {
		return template
	}
	added := func(term corev1.PodAffinityTerm) bool {
		first := firstRequirement(term)
		return strings.HasPrefix(first.Key, claimLabelPrefix) ||
			first.Key == assistantLabel && len(first.Values) > 0 && strings.HasPrefix(first.Values[0], assistantPrefix)
	}
	template = template.DeepCopy()
	if terms := template.Affinity.PodAffinity; terms != nil {
		terms.RequiredDuringSchedulingIgnoredDuringExecution = slices.DeleteFunc(terms.RequiredDuringSchedulingIgnoredDuringExecution, added)
		terms.PreferredDuringSchedulingIgnoredDuringExecution = slices.DeleteFunc(terms.PreferredDuringSchedulingIgnoredDuringExecution,
			func(term corev1.WeightedPodAffinityTerm) bool { return added(term.PodAffinityTerm) })
		if terms.Size() == 0 {
			template.Affinity.PodAffinity = nil
		}
	}
	if *template.Affinity == (corev1.Affinity{}) {
		template.Affinity = nil
	}
	if template.Equals(&pod.Template{}) {
		return nil
	}
	return template
}
