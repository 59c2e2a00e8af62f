package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/compile/children"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

const (
	kubeflowRunIDLabel     = "pipeline/runid"
	kubeflowOriginalLabel  = "custom.tekton.dev/originalPipelineRun"
	kubeflowSpecAnnotation = "pipelines.kubeflow.org/pipeline_spec"
	kubeflowNameAnnotation = "pipelines.kubeflow.org/run_name"
)

var kubeflowAPIVersion = kfptekton.SchemeGroupVersion.String()

// isCompiled reports whether kfp-tekton's SDK wrote a run.
func isCompiled(run *unstructured.Unstructured) bool {
	annotations := run.GetAnnotations()
	_, described := annotations[kubeflowSpecAnnotation]
	_, carries := annotations[offline.TemplatesAnnotation]
	return run.GetKind() == children.PipelineRun && (described || carries)
}

// keepKubeflowMetadata copies a definition's labels and annotations into the run that embeds it, since some of them steer a loop.
func keepKubeflowMetadata(run, definition *unstructured.Unstructured) error {
	for field, entries := range map[string]map[string]string{"labels": definition.GetLabels(), "annotations": definition.GetAnnotations()} {
		if entries = authored(entries); len(entries) > 0 && definition.GetAPIVersion() == kubeflowAPIVersion {
			if err := unstructured.SetNestedStringMap(run.Object, entries, "spec", "customSpec", "metadata", field); err != nil {
				return err
			}
		}
	}
	return nil
}

// submit does to a compiled run, and to its definitions, what the Kubeflow API server did before it created them.
func submit(run *unstructured.Unstructured, definitions []*unstructured.Unstructured, id string, now time.Time) {
	title := strings.TrimSuffix(cmp.Or(run.GetName(), run.GetGenerateName(), "run"), "-")
	suffix := "-" + id[:5]
	name := strings.TrimRight(title[:min(len(title), validation.LabelValueMaxLength-len(suffix))], "-.") + suffix

	if spec, ok := run.Object["spec"].(map[string]any); ok && spec["params"] != nil {
		spec["params"] = rewrite(spec["params"], func(text string) string { return expandMacros(text, id, now) })
	}
	placeholders := strings.NewReplacer("{{workflow.uid}}", id, "$(context.pipelineRun.uid)", id, "$ORIG_PR_NAME", name)
	for _, object := range slices.Concat(definitions, []*unstructured.Unstructured{run}) {
		rewrite(object.Object, placeholders.Replace)
	}

	run.SetName(name)
	run.SetGenerateName("")
	run.SetLabels(merged(run.GetLabels(), map[string]string{kubeflowRunIDLabel: id, kubeflowOriginalLabel: name}))
	run.SetAnnotations(merged(map[string]string{kubeflowNameAnnotation: title}, run.GetAnnotations()))
}

var macro = regexp.MustCompile(`\[\[(RunUUID|CurrentTime(\.[^\]]*)?)\]\]`)

// expandMacros fills in [[RunUUID]], [[CurrentTime]] and [[CurrentTime.LAYOUT]], where the layout is Go's.
func expandMacros(text, id string, now time.Time) string {
	return macro.ReplaceAllStringFunc(text, func(match string) string {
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

// rewrite changes every string in an unstructured value, in place.
func rewrite(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		for i, item := range value {
			value[i] = rewrite(item, change)
		}
	case map[string]any:
		for key, field := range value {
			value[key] = rewrite(field, change)
		}
	}
	return value
}
