package descriptor

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/compile/yamlpath"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// sdkFiles lets the CLI read a file that the KFP SDK compiled as a KFPPipeline.
var sdkFiles = &kind.FileFormat{
	Normalize: quoteSDKStrings, Convert: convertSDKDocument, WrittenField: writtenField,
	CheckParam: func(spec []byte, param v1beta1.Param) error { return kfp.CheckParam(kfp.Params(spec), param) },
}

// sdkForm is one of the documents that the KFP SDK writes, none of which is a Kubernetes object.
type sdkForm int

const (
	notSDK sdkForm = iota
	sdkPipeline
	sdkJob
	sdkPlatform
)

const (
	jobValuesField = "runtimeConfig.parameterValues"
	jobRootField   = "runtimeConfig.gcsOutputDirectory"
)

// sdkFormOf checks several keys, so that a file with one of them misspelt is still recognized and gets a precise error.
func sdkFormOf(has func(key string) bool) sdkForm {
	switch {
	case has("apiVersion"), has("kind"):
		return notSDK
	case has("pipelineInfo"), has("deploymentSpec") && has("root"):
		return sdkPipeline
	case has("pipelineSpec") && !has("name") && !has("params"):
		return sdkJob
	case has("platforms"):
		return sdkPlatform
	default:
		return notSDK
	}
}

var pythonNumber = regexp.MustCompile(`^[-+]?(0[0-7_]*|[1-9][0-9_]*|0x[[:xdigit:]_]+|0b[01_]+|[0-9_]*\.[0-9_]*([eE][-+][0-9]+)?|\.(?i:inf|nan))$`)

// quoteSDKStrings quotes what the SDK's YAML library writes bare as text, and Kubernetes' would
// read as something else: a parameter named y or n, or a value such as 1e-5 or 09.
func quoteSDKStrings(document *yaml.Node) {
	has := func(key string) bool {
		_, value, _ := yamlpath.Entry(document, key)
		return value != nil
	}
	if isJSON := document.Style&yaml.FlowStyle != 0; isJSON || sdkFormOf(has) == notSDK {
		return
	}
	for rest := []*yaml.Node{document}; len(rest) > 0; rest = append(rest[1:], rest[0].Content...) {
		node := rest[0]
		isNumber := node.Tag == "!!int" || node.Tag == "!!float"
		isLetter := slices.Contains([]string{"y", "Y", "n", "N"}, node.Value)
		if node.Kind == yaml.ScalarNode && node.Style == 0 && (isLetter || isNumber && !pythonNumber.MatchString(node.Value)) {
			node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
		}
	}
}

func convertSDKDocument(document kind.RawDocument) (converted *kind.Manifest, recognized bool) {
	form := sdkFormOf(func(key string) bool {
		_, has := document.Fields[key]
		return has
	})
	switch form {
	case sdkPipeline:
		m := newKFPManifest(document.Node, form, document.Fields)
		setSpecField(m, "pipelineSpec", document.Node, document.Fields)
		m.Misread = yamlpath.Misread(document.Node, document.Fields)
		return m, true
	case sdkJob:
		pipeline, _ := document.Fields["pipelineSpec"].(map[string]any)
		if document.InFolder && pipeline["pipelineInfo"] == nil {
			return nil, false
		}
		m := newKFPManifest(document.Node, form, pipeline)
		readJob(m, document)
		return m, true
	case sdkPlatform:
		addPlatformSpec(document)
		return nil, true
	default:
		return nil, false
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// newKFPManifest returns a KFPPipeline with an empty spec, named after the pipeline.
func newKFPManifest(node *yaml.Node, form sdkForm, pipeline map[string]any) *kind.Manifest {
	title, _, _ := unstructured.NestedString(pipeline, "pipelineInfo", "name") // the compiler reports a bad one
	name := notInName.ReplaceAllString(strings.ToLower(title), "-")
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	object.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind(kfp.Kind))
	object.SetName(cmp.Or(strings.Trim(name[:min(len(name), validation.DNS1123SubdomainMaxLength)], "-"), "unnamed"))

	line := yamlpath.Line(node, "")
	root := &yaml.Node{Kind: yaml.MappingNode, Line: line}
	addYAMLEntry(root, "spec", line, &yaml.Node{Kind: yaml.MappingNode})
	return &kind.Manifest{Object: object, Node: root, PathInFile: form.pathInFile, ParamsField: jobValuesField}
}

func addYAMLEntry(mapping *yaml.Node, key string, line int, value *yaml.Node) {
	if value != nil {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: line}, value)
	}
}

// setSpecField puts a part of the file in the KFPPipeline's spec. It adds the part's nodes too, so that errors in it have a line.
func setSpecField(m *kind.Manifest, key string, node *yaml.Node, value any) {
	m.Object.Object["spec"].(map[string]any)[key] = value
	spec, _ := yamlpath.Find(m.Node, "spec")
	addYAMLEntry(spec, key, yamlpath.Line(node, ""), node)
}

// readJob fills in a manifest from a job, which is a pipeline together with its root and the values for one run.
func readJob(m *kind.Manifest, document kind.RawDocument) {
	node, job := document.Node, document.Fields
	pipeline, _ := yamlpath.Find(node, "pipelineSpec")
	setSpecField(m, "pipelineSpec", pipeline, job["pipelineSpec"])
	config, line := yamlpath.Find(node, "runtimeConfig")
	addYAMLEntry(m.Node, "runtimeConfig", line, config)

	if root, _, _ := unstructured.NestedFieldNoCopy(job, strings.Split(jobRootField, ".")...); root != nil && root != "" {
		written, _ := yamlpath.Find(node, jobRootField)
		setSpecField(m, "pipelineRoot", written, root)
	}
	written, _, err := unstructured.NestedFieldNoCopy(job, strings.Split(jobValuesField, ".")...)
	values, isMap := written.(map[string]any)
	if err != nil || written != nil && !isMap {
		document.Report(yamlpath.Line(node, jobValuesField), "%s is not a map; write each value as NAME: VALUE", jobValuesField)
	}
	unambiguous := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != nil {
			var text string
			text, unambiguous[jobValuesField+"."+name] = jobValue(node, job, name, values[name])
			m.Params = append(m.Params, v1beta1.Param{Name: name, Value: v1beta1.ParamValue{Type: v1beta1.ParamTypeString, StringVal: text}})
		}
	}
	m.Misread = slices.DeleteFunc(yamlpath.Misread(node, job), func(value strict.Misreading) bool { return unambiguous[value.Field] })
}

// jobValue returns the text of one of a job's values, and whether the input's type makes its spelling unambiguous.
// A bare 3.10 stays as written for a STRING input, and is 3.1 for a double. A whole number keeps its digits.
func jobValue(node *yaml.Node, job map[string]any, name string, read any) (text string, unambiguous bool) {
	declared, _, _ := unstructured.NestedString(job, "pipelineSpec", "root", "inputDefinitions", "parameters", name, "parameterType") // the compiler reports a bad one
	written, _ := yamlpath.Find(node, jobValuesField+"."+name)
	if written != nil && written.Alias != nil {
		written = written.Alias
	}
	if written != nil && written.Kind == yaml.ScalarNode && (declared == "STRING" || wholeNumber.MatchString(written.Value)) {
		return written.Value, true
	}
	data, _ := json.Marshal(read) // it was decoded from JSON
	value, _ := plan.Parse(string(data))
	_, isFraction := read.(float64)
	return kfpvalue.Text(kfpvalue.Plain(value)), declared == "BOOLEAN" || isFraction && declared == "NUMBER_DOUBLE"
}

var wholeNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)$`)

// addPlatformSpec adds a platform spec to the pipeline that comes before it in the file.
func addPlatformSpec(document kind.RawDocument) {
	if m := document.Previous; m != nil && m.PathInFile != nil {
		if _, taken, _ := unstructured.NestedFieldNoCopy(m.Object.Object, "spec", "platformSpec"); !taken {
			setSpecField(m, "platformSpec", document.Node, document.Fields)
			m.Misread = append(m.Misread, yamlpath.Misread(document.Node, document.Fields)...)
			return
		}
	}
	if !document.InFolder {
		document.Report(yamlpath.Line(document.Node, ""), "this platform spec follows no pipeline; put it right after the pipeline, in the same file")
	}
}

const kubernetesField = "spec.platformSpec.platforms.kubernetes."

// platformField matches a field of the platform spec as the compiler reports it: under the executor or the run that it applies to.
var platformField = regexp.MustCompile(`^spec\.(?:pipelineSpec\.(deploymentSpec\.executors\.[^.]+\.)kubernetes\.|(pipelineConfig))`)

func writtenField(definition *unstructured.Unstructured, reported string) string {
	if _, replaced, _ := unstructured.NestedFieldNoCopy(definition.Object, "spec", "pipelineRoot"); reported == "spec.pipelineRoot" && !replaced {
		return "spec.pipelineSpec.defaultPipelineRoot"
	}
	return platformField.ReplaceAllString(reported, kubernetesField+"$1$2")
}

// pathInFile maps a field of the KFPPipeline to its path in a document of this form.
func (form sdkForm) pathInFile(field string) string {
	within, inSpec := strings.CutPrefix(field, "spec.")
	switch {
	case !inSpec:
		return field
	case form == sdkJob && within == "pipelineRoot":
		return jobRootField
	case form == sdkJob && strings.HasPrefix(within, "pipelineSpec"):
		return within
	default:
		_, below, _ := strings.Cut(within, ".")
		return below
	}
}
