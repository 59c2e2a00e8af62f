package offline

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
}
