package offline

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var runConfigurationType = metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.KindRunConfiguration}

// checkRunConfiguration checks what the webhook would.
func (c *checker) checkRunConfiguration(root fragment) {
	c.specs++
	c.checkEnvelope(root)
	if err := trigger.CheckName(c.Object.GetName()); err != nil {
		c.report(root.at("metadata").at("name"), "%v", err)
	}
	c.reportProblems(root.at("spec"), trigger.Check(c.Object.GetName(), toJSON(c.Object.Object["spec"])))
	c.compareWithGraph(root.at("spec").at("run"))
}

// compareWithGraph reports the params that a Graph among the files needs and does not get, since every run would fail.
func (c *checker) compareWithGraph(run fragment) {
	if ref := run.at("ref"); ref.text("kind") == compile.KindGraph {
		given := run.at("params").names()
		for _, declared := range c.library.specOf(compile.DefinitionLookup(compile.KindGraph).Request(ref.text("name")), c.Document).at("params").entries() {
			name := declared.text("name")
			// With no trigger, it is started only by hand, which can pass the param.
			if _, defaulted := declared.value.Fields["default"]; !defaulted && !slices.Contains(given, name) && c.root().at("spec").at("triggers").isObject() {
				c.report(run.at("params"), "lacks %q, which Graph %q needs; add it, or give it a default there", name, ref.text("name"))
			}
		}
	}
}
