package descriptor

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kind"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

const (
	kubeflowRunIDLabel     = "pipeline/runid"
	kubeflowOriginalLabel  = "custom.tekton.dev/originalPipelineRun"
	kubeflowSpecAnnotation = "pipelines.kubeflow.org/pipeline_spec"
	kubeflowNameAnnotation = "pipelines.kubeflow.org/run_name"
	// templatesAnnotation is where the SDK puts the definitions that a PipelineRun refers to.
	templatesAnnotation = "tekton.dev/resource_templates"
	templatesField      = "metadata.annotations." + templatesAnnotation
)

var kubeflowAPIVersion = kfptekton.SchemeGroupVersion.String()

// startBundle has `tkn weft start` stand in for the Kubeflow API server, which applied a run's definitions and then created it.
var startBundle = &kind.Bundle{
	DefinitionsField: templatesField,
	Matches: func(run *unstructured.Unstructured, apiVersions map[string]bool) bool {
		return isFromSDK(run) || apiVersions[kubeflowAPIVersion]
	},
	MayApply: mayApply,
	Prepare: func(run *unstructured.Unstructured, definitions []*unstructured.Unstructured, now time.Time) {
		if isFromSDK(run) {
			applyKubeflowEdits(run, definitions, string(uuid.NewUUID()), now)
		}
	},
}

// mayApply allows only definitions. Few people read an annotation, so from there it allows only kfp-tekton's own kinds.
func mayApply(definition *unstructured.Unstructured, inAnnotation bool) bool {
	switch definition.GetAPIVersion() {
	case kubeflowAPIVersion:
		return slices.Contains([]string{kfptekton.KindPipelineLoop, kfptekton.KindExitHandler}, definition.GetKind())
	case "tekton.dev/v1", "tekton.dev/v1beta1":
		return !inAnnotation && slices.Contains([]string{"Pipeline", "Task"}, definition.GetKind())
	default:
		return false
	}
}

// isFromSDK reports whether kfp-tekton's SDK wrote a run.
func isFromSDK(run *unstructured.Unstructured) bool {
	annotations := run.GetAnnotations()
	_, hasSpec := annotations[kubeflowSpecAnnotation]
	_, hasTemplates := annotations[templatesAnnotation]
	return run.GetKind() == children.PipelineRun && (hasSpec || hasTemplates)
}

// applyKubeflowEdits does to a compiled run, and to its definitions, what the Kubeflow API server did before it created them.
func applyKubeflowEdits(run *unstructured.Unstructured, definitions []*unstructured.Unstructured, id string, now time.Time) {
	title := strings.TrimSuffix(cmp.Or(run.GetName(), run.GetGenerateName(), "run"), "-")
	suffix := "-" + id[:5]
	name := strings.TrimRight(title[:min(len(title), validation.LabelValueMaxLength-len(suffix))], "-.") + suffix

	if spec, ok := run.Object["spec"].(map[string]any); ok && spec["params"] != nil {
		spec["params"] = rewriteStrings(spec["params"], func(text string) string { return expandMacros(text, id, now) })
	}
	placeholders := strings.NewReplacer("{{workflow.uid}}", id, "$(context.pipelineRun.uid)", id, "$ORIG_PR_NAME", name)
	for _, object := range slices.Concat(definitions, []*unstructured.Unstructured{run}) {
		rewriteStrings(object.Object, placeholders.Replace)
	}

	run.SetName(name)
	run.SetGenerateName("")
	run.SetLabels(labels.Merge(run.GetLabels(), map[string]string{kubeflowRunIDLabel: id, kubeflowOriginalLabel: name}))
	run.SetAnnotations(labels.Merge(map[string]string{kubeflowNameAnnotation: title}, run.GetAnnotations()))
}

var kubeflowMacro = regexp.MustCompile(`\[\[(RunUUID|CurrentTime(\.[^\]]*)?)\]\]`)

// expandMacros fills in [[RunUUID]], [[CurrentTime]] and [[CurrentTime.LAYOUT]], where the layout is Go's.
func expandMacros(text, id string, now time.Time) string {
	return kubeflowMacro.ReplaceAllStringFunc(text, func(match string) string {
		name, layout, hasLayout := strings.Cut(match[2:len(match)-2], ".")
		switch {
		case name == "RunUUID":
			return id
		case hasLayout:
			return now.UTC().Format(layout)
		default:
			return now.UTC().Format("20060102150405")
		}
	})
}

// rewriteStrings changes every string in an unstructured value, in place.
func rewriteStrings(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		for i, item := range value {
			value[i] = rewriteStrings(item, change)
		}
	case map[string]any:
		for key, field := range value {
			value[key] = rewriteStrings(field, change)
		}
	}
	return value
}
