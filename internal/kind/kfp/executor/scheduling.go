package executor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

func (b *podBuilder) addScheduling(spec *ir.Pod) {
	b.template.NodeSelector = spec.NodeSelector.Labels
	if input := spec.NodeSelector.Input; input != nil {
		const field = "kubernetes.nodeSelector.nodeSelectorJson"
		if value, present := b.resolveValue(field, input); present {
			labels, err := decode[map[string]string](value)
			b.addError(field, err)
			b.template.NodeSelector = labels
		}
	}
	for i, toleration := range spec.Tolerations {
		b.addToleration(fieldAt("tolerations", i), toleration)
	}
	for i, term := range spec.NodeAffinity {
		b.addNodeAffinity(fieldAt("nodeAffinity", i), term)
	}
	for i, term := range spec.PodAffinity {
		b.addPodAffinity(fieldAt("podAffinity", i), term)
	}
}

func (b *podBuilder) addToleration(field string, t ir.Toleration) {
	if t.Input == nil {
		b.template.Tolerations = append(b.template.Tolerations, corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value, Effect: corev1.TaintEffect(t.Effect), TolerationSeconds: (*int64)(t.Seconds),
		})
		return
	}
	field += ".tolerationJson"
	value, present := b.resolveValue(field, t.Input)
	if !present {
		return
	}
	if parsed, err := plan.Parse(value.Text); value.Kind == plan.String && err == nil {
		value = parsed
	}
	items := value.Items
	if value.Kind != plan.List {
		items = []plan.Value{value}
	}
	for _, item := range items {
		toleration, err := decode[corev1.Toleration](item)
		b.addError(field, err)
		if err == nil && toleration != (corev1.Toleration{}) {
			b.template.Tolerations = append(b.template.Tolerations, toleration)
		}
	}
}

func (b *podBuilder) ensureAffinity() *corev1.Affinity {
	b.template.Affinity = cmp.Or(b.template.Affinity, &corev1.Affinity{})
	return b.template.Affinity
}

func (b *podBuilder) addNodeAffinity(field string, given ir.NodeAffinity) {
	var required []corev1.NodeSelectorTerm
	var preferred []corev1.PreferredSchedulingTerm
	term := corev1.NodeSelectorTerm{MatchExpressions: nodeRequirements(given.Expressions), MatchFields: nodeRequirements(given.Fields)}
	switch {
	case given.Input != nil:
		field += ".nodeAffinityJson"
		if value, present := b.resolveValue(field, given.Input); present {
			whole, err := decode[corev1.NodeAffinity](value)
			b.addError(field, err)
			preferred = whole.PreferredDuringSchedulingIgnoredDuringExecution
			if selector := whole.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
				required = selector.NodeSelectorTerms
			}
		}
	case len(given.Expressions)+len(given.Fields) == 0:
	case given.Weight != nil:
		preferred = []corev1.PreferredSchedulingTerm{{Weight: b.weight(field, *given.Weight), Preference: term}}
	default:
		required = []corev1.NodeSelectorTerm{term}
	}
	if len(required)+len(preferred) == 0 {
		return
	}
	affinity := cmp.Or(b.ensureAffinity().NodeAffinity, &corev1.NodeAffinity{})
	b.ensureAffinity().NodeAffinity = affinity
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, preferred...)
	if len(required) > 0 {
		selector := cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, required...)
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = selector
	}
}

func (b *podBuilder) weight(field string, weight ir.Int) int32 {
	if weight < 1 || weight > 100 {
		b.add(field+".weight", "is %d; give 1 to 100", weight)
	}
	return int32(weight)
}

func nodeRequirements(given []ir.Requirement) []corev1.NodeSelectorRequirement {
	var requirements []corev1.NodeSelectorRequirement
	for _, r := range given {
		requirements = append(requirements, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator), Values: r.Values})
	}
	return requirements
}

func (b *podBuilder) addPodAffinity(field string, given ir.PodAffinity) {
	if given.TopologyKey == "" {
		b.add(field+".topologyKey", "is missing")
	}
	term := corev1.PodAffinityTerm{
		LabelSelector: labelSelector(given.PodLabels, given.PodExpressions), TopologyKey: given.TopologyKey,
		Namespaces: given.Namespaces, NamespaceSelector: labelSelector(given.NamespaceLabels, given.NamespaceExpressions),
	}
	var terms *corev1.PodAffinity
	affinity := b.ensureAffinity()
	if given.Anti {
		affinity.PodAntiAffinity = cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
		terms = (*corev1.PodAffinity)(affinity.PodAntiAffinity)
	} else {
		affinity.PodAffinity = cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{})
		terms = affinity.PodAffinity
	}
	if given.Weight == nil {
		terms.RequiredDuringSchedulingIgnoredDuringExecution = append(terms.RequiredDuringSchedulingIgnoredDuringExecution, term)
		return
	}
	weighted := corev1.WeightedPodAffinityTerm{Weight: b.weight(field, *given.Weight), PodAffinityTerm: term}
	terms.PreferredDuringSchedulingIgnoredDuringExecution = append(terms.PreferredDuringSchedulingIgnoredDuringExecution, weighted)
}

// labelSelector is nil where nothing is given, since an empty selector matches everything.
func labelSelector(labels map[string]string, expressions []ir.Requirement) *metav1.LabelSelector {
	if len(labels)+len(expressions) == 0 {
		return nil
	}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	for _, r := range expressions {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: r.Values})
	}
	return selector
}

// mergeTemplate returns the run's pod template with the task's settings added. Each of the task's three affinities replaces the run's.
func (b *podBuilder) mergeTemplate(run *pod.Template) *pod.Template {
	template, own := cmp.Or(run.DeepCopy(), &pod.Template{}), b.template.DeepCopy()
	if template.NodeSelector == nil {
		template.NodeSelector = own.NodeSelector
	}
	maps.Copy(template.NodeSelector, own.NodeSelector)
	template.Tolerations = append(template.Tolerations, own.Tolerations...)
	for _, secret := range own.ImagePullSecrets {
		if !slices.Contains(template.ImagePullSecrets, secret) {
			template.ImagePullSecrets = append(template.ImagePullSecrets, secret)
		}
	}
	if over := own.Affinity; over != nil {
		under := cmp.Or(template.Affinity, &corev1.Affinity{})
		template.Affinity = &corev1.Affinity{
			NodeAffinity:    cmp.Or(over.NodeAffinity, under.NodeAffinity),
			PodAffinity:     cmp.Or(over.PodAffinity, under.PodAffinity),
			PodAntiAffinity: cmp.Or(over.PodAntiAffinity, under.PodAntiAffinity),
		}
	}
	return template
}
