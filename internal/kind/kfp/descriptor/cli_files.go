package offline

import (
	"cmp"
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
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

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

// sdkFormOf goes by several keys, so that a file with one of them misspelt is still told what is wrong with it.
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

// keepSDKText quotes what the SDK's YAML library writes bare as text, and Kubernetes' would
// read as something else: a parameter named y or n, or a value such as 1e-5 or 09.
func keepSDKText(document *yaml.Node) {
	has := func(key string) bool {
		_, value, _ := entry(document, key)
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

// addCompiled adds a document of the SDK's as a KFPPipeline, and reports whether it was one.
func (r *reader) addCompiled(in input, node *yaml.Node, fields map[string]any) bool {
	form := sdkFormOf(func(key string) bool {
		_, has := fields[key]
		return has
	})
	switch form {
	case sdkPipeline:
		d := newCompiled(in, node, form, fields)
		d.setSpec("pipelineSpec", node, fields)
		d.misread = misreadIn(node, fields)
		r.documents = append(r.documents, d)
	case sdkJob:
		pipeline, _ := fields["pipelineSpec"].(map[string]any)
		if in.inFolder && pipeline["pipelineInfo"] == nil {
			return false
		}
		r.addJob(newCompiled(in, node, form, pipeline), node, fields)
	case sdkPlatform:
		r.addPlatform(in, node, fields)
	case notSDK:
		return false
	}
	return true
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func newCompiled(in input, node *yaml.Node, form sdkForm, pipeline map[string]any) Document {
	title, _, _ := unstructured.NestedString(pipeline, "pipelineInfo", "name") // the compiler reports a bad one
	name := notInName.ReplaceAllString(strings.ToLower(title), "-")
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	object.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind(kfp.Kind))
	object.SetName(cmp.Or(strings.Trim(name[:min(len(name), validation.DNS1123SubdomainMaxLength)], "-"), "unnamed"))

	line := lineOf(node, "")
	frame := &yaml.Node{Kind: yaml.MappingNode, Line: line}
	graft(frame, "spec", line, &yaml.Node{Kind: yaml.MappingNode})
	return Document{File: in.file, Line: line, Object: object, node: frame, form: form}
}

func graft(mapping *yaml.Node, key string, line int, value *yaml.Node) {
	if value != nil {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: line}, value)
	}
}

// setSpec puts a part of the file in the KFPPipeline's spec, where its faults keep their lines.
func (d Document) setSpec(key string, node *yaml.Node, value any) {
	d.Object.Object["spec"].(map[string]any)[key] = value
	spec, _ := descend(d.node, "spec")
	graft(spec, key, lineOf(node, ""), node)
}

func (r *reader) addJob(d Document, node *yaml.Node, job map[string]any) {
	pipeline, _ := descend(node, "pipelineSpec")
	d.setSpec("pipelineSpec", pipeline, job["pipelineSpec"])
	config, line := descend(node, "runtimeConfig")
	graft(d.node, "runtimeConfig", line, config)

	if root, _, _ := unstructured.NestedFieldNoCopy(job, strings.Split(jobRootField, ".")...); root != nil && root != "" {
		written, _ := descend(node, jobRootField)
		d.setSpec("pipelineRoot", written, root)
	}
	written, _, err := unstructured.NestedFieldNoCopy(job, strings.Split(jobValuesField, ".")...)
	values, isMap := written.(map[string]any)
	if err != nil || written != nil && !isMap {
		r.report(input{file: d.File}, lineOf(node, jobValuesField), "%s is not a map; write each value as NAME: VALUE", jobValuesField)
	}
	settled := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != nil {
			var text string
			text, settled[jobValuesField+"."+name] = jobValue(node, job, name, values[name])
			d.Params = append(d.Params, v1beta1.Param{Name: name, Value: v1beta1.ParamValue{Type: v1beta1.ParamTypeString, StringVal: text}})
		}
	}
	d.misread = slices.DeleteFunc(misreadIn(node, job), func(m strict.Misreading) bool { return settled[m.Field] })
	r.documents = append(r.documents, d)
}

// jobValue gives the text of one of a job's values, and whether the input's type settles what its spelling means.
// A bare 3.10 stays as written for a STRING input, and is 3.1 for a double. A whole number keeps its digits.
func jobValue(node *yaml.Node, job map[string]any, name string, read any) (text string, settled bool) {
	declared, _, _ := unstructured.NestedString(job, "pipelineSpec", "root", "inputDefinitions", "parameters", name, "parameterType") // the compiler reports a bad one
	written, _ := descend(node, jobValuesField+"."+name)
	if written != nil && written.Alias != nil {
		written = written.Alias
	}
	if written != nil && written.Kind == yaml.ScalarNode && (declared == "STRING" || wholeNumber.MatchString(written.Value)) {
		return written.Value, true
	}
	value, _ := plan.Parse(string(toJSON(read))) // it was JSON a moment ago
	_, isFraction := read.(float64)
	return kfpvalue.Text(kfpvalue.Plain(value)), declared == "BOOLEAN" || isFraction && declared == "NUMBER_DOUBLE"
}

var wholeNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)$`)

func (r *reader) addPlatform(in input, node *yaml.Node, fields map[string]any) {
	if len(r.documents) > 0 {
		last := &r.documents[len(r.documents)-1]
		if _, taken, _ := unstructured.NestedFieldNoCopy(last.Object.Object, "spec", "platformSpec"); last.form != notSDK && last.File == in.file && !taken {
			last.setSpec("platformSpec", node, fields)
			last.misread = append(last.misread, misreadIn(node, fields)...)
			return
		}
	}
	if !in.inFolder {
		r.report(in, lineOf(node, ""), "this platform spec follows no pipeline; put it right after the pipeline, in the same file")
	}
}

const kubernetesField = "spec.platformSpec.platforms.kubernetes."

// platformFault matches where the compiler reports on the platform spec: in the executor or the run that it belongs to.
var platformFault = regexp.MustCompile(`^spec\.(?:pipelineSpec\.(deploymentSpec\.executors\.[^.]+\.)kubernetes\.|(pipelineConfig))`)

// locate gives the line of a field of the object, and its path in the file, which for the SDK's files is another.
func (d Document) locate(field string) (line int, path string) {
	if d.Object.GetKind() == kfp.Kind {
		field = platformFault.ReplaceAllString(field, kubernetesField+"$1$2")
		if _, replaced, _ := unstructured.NestedFieldNoCopy(d.Object.Object, "spec", "pipelineRoot"); field == "spec.pipelineRoot" && !replaced {
			field = "spec.pipelineSpec.defaultPipelineRoot"
		}
	}
	line = lineOf(d.node, field)
	within, inSpec := strings.CutPrefix(field, "spec.")
	switch {
	case d.form == notSDK || !inSpec:
		return line, field
	case d.form == sdkJob && within == "pipelineRoot":
		return line, jobRootField
	case d.form == sdkJob && strings.HasPrefix(within, "pipelineSpec"):
		return line, within
	default:
		_, below, _ := strings.Cut(within, ".")
		return line, below
	}
}

// checkJobValues judges each value alone, since flags may give the others.
func (c *checker) checkJobValues(spec place) {
	if len(c.Params) == 0 || len(c.findings) > 0 {
		return
	}
	declared := kfp.Params([]byte(spec.value.JSON()))
	for _, param := range c.Params {
		if err := kfp.CheckParam(declared, param); err != nil {
			c.report(place{field: jobValuesField + "." + param.Name}, "%v", err)
		}
	}
}
