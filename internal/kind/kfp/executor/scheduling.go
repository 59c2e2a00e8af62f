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

func (d *draft) addScheduling(spec *ir.Pod) {
	d.template.NodeSelector = spec.NodeSelector.Labels
	if input := spec.NodeSelector.Input; input != nil {
		const field = "kubernetes.nodeSelector.nodeSelectorJson"
		if value, present := d.value(field, input); present {
			labels, err := decode[map[string]string](value)
			d.ok(field, err)
			d.template.NodeSelector = labels
		}
	}
	for i, toleration := range spec.Tolerations {
		d.addToleration(at("tolerations", i), toleration)
	}
	for i, term := range spec.NodeAffinity {
		d.addNodeAffinity(at("nodeAffinity", i), term)
	}
	for i, term := range spec.PodAffinity {
		d.addPodAffinity(at("podAffinity", i), term)
	}
}

func (d *draft) addToleration(field string, t ir.Toleration) {
	if t.Input == nil {
		d.template.Tolerations = append(d.template.Tolerations, corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value, Effect: corev1.TaintEffect(t.Effect), TolerationSeconds: (*int64)(t.Seconds),
		})
		return
	}
	field += ".tolerationJson"
	value, present := d.value(field, t.Input)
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
		if toleration, err := decode[corev1.Toleration](item); d.ok(field, err) && toleration != (corev1.Toleration{}) {
			d.template.Tolerations = append(d.template.Tolerations, toleration)
		}
	}
}

func (d *draft) affinity() *corev1.Affinity {
	d.template.Affinity = cmp.Or(d.template.Affinity, &corev1.Affinity{})
	return d.template.Affinity
}

func (d *draft) addNodeAffinity(field string, given ir.NodeAffinity) {
	var required []corev1.NodeSelectorTerm
	var preferred []corev1.PreferredSchedulingTerm
	term := corev1.NodeSelectorTerm{MatchExpressions: nodeRequirements(given.Expressions), MatchFields: nodeRequirements(given.Fields)}
	switch {
	case given.Input != nil:
		field += ".nodeAffinityJson"
		if value, present := d.value(field, given.Input); present {
			whole, err := decode[corev1.NodeAffinity](value)
			d.ok(field, err)
			preferred = whole.PreferredDuringSchedulingIgnoredDuringExecution
			if selector := whole.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
				required = selector.NodeSelectorTerms
			}
		}
	case len(given.Expressions)+len(given.Fields) == 0:
	case given.Weight != nil:
		preferred = []corev1.PreferredSchedulingTerm{{Weight: d.weight(field, *given.Weight), Preference: term}}
	default:
		required = []corev1.NodeSelectorTerm{term}
	}
	if len(required)+len(preferred) == 0 {
		return
	}
	affinity := cmp.Or(d.affinity().NodeAffinity, &corev1.NodeAffinity{})
	d.affinity().NodeAffinity = affinity
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, preferred...)
	if len(required) > 0 {
		selector := cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, required...)
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = selector
	}
}

func (d *draft) weight(field string, weight ir.Int) int32 {
	if weight < 1 || weight > 100 {
		d.add(field+".weight", "is %d; give 1 to 100", weight)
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

func (d *draft) addPodAffinity(field string, given ir.PodAffinity) {
	if given.TopologyKey == "" {
		d.add(field+".topologyKey", "is missing")
	}
	term := corev1.PodAffinityTerm{
		LabelSelector: labelSelector(given.PodLabels, given.PodExpressions), TopologyKey: given.TopologyKey,
		Namespaces: given.Namespaces, NamespaceSelector: labelSelector(given.NamespaceLabels, given.NamespaceExpressions),
	}
	var terms *corev1.PodAffinity
	if affinity := d.affinity(); given.Anti {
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
	weighted := corev1.WeightedPodAffinityTerm{Weight: d.weight(field, *given.Weight), PodAffinityTerm: term}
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

// templateOver adds the draft's settings to the run's pod template. Each of the three affinities replaces the run's.
func (d *draft) templateOver(run *pod.Template) *pod.Template {
	template, own := cmp.Or(run.DeepCopy(), &pod.Template{}), d.template.DeepCopy()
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
