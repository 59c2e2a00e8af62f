package surface

import (
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func decodesAs[T any](data []byte) bool { return len(strict.Decode(data, new(T))) == 0 }

// fragmentTypes are the parts of objects that the docs show on their own.
var fragmentTypes = []func([]byte) bool{
	decodesAs[v1alpha1.Graph], decodesAs[v1alpha1.GraphSpec], decodesAs[[]v1alpha1.GraphTask], decodesAs[v1alpha1.GraphTask],
	decodesAs[v1alpha1.RunConfiguration], decodesAs[v1alpha1.RunConfigurationSpec], decodesAs[v1alpha1.RunTemplate],
	decodesAs[v1alpha1.KFPPipeline], decodesAs[v1alpha1.KFPPipelineSpec],
	decodesAs[metav1.ObjectMeta], decodesAs[corev1.ConfigMap], decodesAs[pod.Template],
}

// The blocks that are whole objects run in test/e2e.
func TestEveryFragmentInTheDocsHasRealFields(t *testing.T) {
	for path, text := range readPages(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			if block[1] != "yaml" || strings.HasPrefix(block[2], "apiVersion:") || strings.HasPrefix(block[2], "- alert:") {
				continue
			}
			data, err := yaml.YAMLToJSONStrict([]byte(block[2]))
			if err != nil || !slices.ContainsFunc(fragmentTypes, func(decodes func([]byte) bool) bool { return decodes(data) }) {
				t.Errorf("%s: no type has these fields (%v):\n%s", path, err, block[2])
			}
		}
	}
}
