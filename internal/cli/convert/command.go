package convert

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Command makes the convert command. It reads its parent's --namespace.
func Command(now func() time.Time) *cobra.Command {
	var files []string
	var claim string
	command := &cobra.Command{
		Use:   "convert -f FILE...",
		Short: "Turn kfp-operator's objects, and compiled KFP files, into Weft's",
		Long: `Prints Weft's object for each Pipeline, RunConfiguration, RunSchedule and Run of
kfp-operator, each PipelineVersion of KFP, and each file that the KFP SDK
compiled. It names on standard error all that has no counterpart. With -n, all
are put in that namespace.
If any cannot be converted, it prints none and exits with 1.`,
		Example: "  tkn weft convert -f operator/ -n ml --claim artifacts | kubectl apply -f -",
		Args:    cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, more []string) error {
			namespace, _ := command.Flags().GetString("namespace") // without the flag, each object keeps its own
			// A shell expands -f *.yaml to one flag and many arguments.
			paths := slices.Concat(files, more)
			switch {
			case len(paths) == 0:
				return errors.New("no files were given; name a file or a folder with -f, or use -f - for stdin")
			case claim != "" && len(validation.IsDNS1123Subdomain(claim)) > 0:
				return fmt.Errorf("--claim %q is not a claim's name; use lower-case letters, digits, '-' and '.'", claim)
			}
			documents, err := offline.Read(paths, command.InOrStdin())
			if err != nil {
				return err
			}
			objects, err := convertAll(documents, options{namespace, claim, now()}, command.ErrOrStderr())
			if err != nil {
				return err
			}
			return write(command.OutOrStdout(), objects)
		},
	}
	command.Flags().StringArrayVarP(&files, "filename", "f", nil, "a file, a folder, or - for stdin; may be repeated")
	command.Flags().StringVar(&claim, "claim", "", "the PersistentVolumeClaim for artifacts that pass from one RunConfiguration to another")
	return command
}

var kfpPipeline = v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.KindKFPPipeline)

type identity struct{ kind, namespace, name string }

func convertAll(documents []offline.Document, o options, stderr io.Writer) ([]metav1.Object, error) {
	var objects []metav1.Object
	failed, sources := 0, map[identity]string{}
	b := &batch{options: o, versions: map[string]string{}, newest: map[identity]newestVersion{}}
	// A run may pin a version that comes later in the files.
	for _, document := range documents {
		if strings.HasPrefix(document.Object.GetKind(), "Pipeline") {
			b.convertOne(document)
		}
	}
	for _, document := range documents {
		place := fmt.Sprintf("%s:%d", document.File, document.Line)
		if document.Object.GroupVersionKind() == kfpPipeline {
			// Its error names the object and the line already.
			if err := offline.CheckDefinition(document, nil); err != nil {
				fmt.Fprintln(stderr, plain.Text(err.Error()))
				failed++
				continue
			}
		}
		object, notes, errs := b.convertOne(document)
		if object != nil {
			key := identity{kindOf(object), object.GetNamespace(), object.GetName()}
			if earlier, taken := sources[key]; taken && key.name != "" {
				errs = append(errs, fmt.Sprintf("metadata.name: it would replace the one from %s; rename one", earlier))
			}
			objects, sources[key] = append(objects, object), place
		}
		severity := "note"
		if len(errs) > 0 {
			severity, notes = "error", errs
			failed++
		}
		for _, text := range notes {
			fmt.Fprintln(stderr, plain.Text(fmt.Sprintf("%s: %s: %s %s: %s", place, severity, document.Object.GetKind(), document.Object.GetName(), text)))
		}
	}
	switch {
	case failed > 0:
		return nil, fmt.Errorf("%d of %d objects could not be converted", failed, len(documents))
	case len(objects) == 0:
		return nil, fmt.Errorf("the files hold nothing of %s that has a counterpart, and no compiled pipeline; check the path", operatorGroup)
	default:
		return append(objects, b.impliedPipelines(sources)...), nil
	}
}

func kindOf(object metav1.Object) string {
	return object.(interface{ GetObjectKind() schema.ObjectKind }).GetObjectKind().GroupVersionKind().Kind
}

func (b *batch) convertOne(document offline.Document) (object metav1.Object, notes, errs []string) {
	original := document.Object
	kind, c := original.GroupVersionKind(), &converter{batch: b, fields: operatorFields(original.GetKind())}
	ofKubeflow := original.GetAPIVersion() == kubeflowVersionAPI
	switch {
	case kind == kfpPipeline:
		pipeline := original.DeepCopy()
		pipeline.SetNamespace(cmp.Or(b.namespace, pipeline.GetNamespace()))
		return pipeline, nil, nil
	case kind.Group != operatorGroup:
		return nil, []string{"left out; it is not kfp-operator's"}, nil
	case ofKubeflow && kind.Kind == "PipelineVersion":
		object = convertWith(c, original, c.pipelineVersion)
	case !ofKubeflow && !slices.Contains(operatorKinds, kind.Kind) && strict.Closest(kind.Kind, operatorKinds) != "":
		return nil, nil, []string{"kind: unknown; " + strict.Suggest(kind.Kind, operatorKinds)}
	case ofKubeflow || !slices.Contains(operatorKinds, kind.Kind):
		return nil, []string{"left out, as it has no counterpart; " + cmp.Or(otherKinds[kind.Kind], "those that have are "+strings.Join(operatorKinds, ", "))}, nil
	case original.GetAPIVersion() != operatorVersion:
		return nil, nil, []string{fmt.Sprintf("apiVersion: is %s; only v1beta1 is read, which kubectl get %ss.v1beta1.%s -o yaml gives", kind.Version, strings.ToLower(kind.Kind), operatorGroup)}
	case kind.Kind == "Pipeline":
		object = convertWith(c, original, c.pipeline)
	case kind.Kind == "Run":
		object = convertWith(c, original, c.singleRun)
	case kind.Kind == "RunSchedule":
		object = convertWith(c, original, c.runSchedule)
	default:
		object = convertWith(c, original, c.runConfiguration)
	}
	if len(c.errs) > 0 {
		return nil, nil, c.errs
	}
	return object, c.notes, nil
}

var operatorKinds = []string{"Pipeline", "Run", "RunSchedule", v1alpha1.KindRunConfiguration}

func write(w io.Writer, objects []metav1.Object) error {
	var documents []string
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(documents, string(text))
	}
	_, err := io.WriteString(w, strings.Join(documents, "---\n"))
	return err
}
