package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/version"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// noCacheByDefault is what the operator sets for the SDK. Without it, a scheduled run would reuse the last one's tasks.
var noCacheByDefault = v1alpha1.KFPSourceVariable{Name: "KFP_DISABLE_EXECUTION_CACHING_BY_DEFAULT", Value: "true"}

// pipeline converts the operator's Pipeline.
func (c *converter) pipeline(original manifest[operatorPipeline]) metav1.Object {
	spec := original.Spec
	if spec.Framework.Name != "kfpsdk" {
		c.note("spec.framework.name", "left out, as only kfpsdk is compiled and this is %q; compile it to a KFP v2 file, and convert that under this name", cmp.Or(spec.Framework.Name, "tfx"))
		return nil
	}
	c.provider("spec", spec.Provider)
	source := &v1alpha1.KFPSource{Image: spec.Image, Env: spec.Env}
	for _, name := range slices.Sorted(maps.Keys(spec.Framework.Parameters)) {
		if name != "pipeline" {
			c.note("spec.framework.parameters."+name, "has no counterpart; the operator does not read it either")
		} else if err := json.Unmarshal(spec.Framework.Parameters[name], &source.Function); err != nil {
			c.errs = append(c.errs, "spec.framework.parameters.pipeline: is not text; write a module and a function, such as training.pipeline.train")
		}
	}
	if !slices.ContainsFunc(source.Env, func(variable v1alpha1.KFPSourceVariable) bool { return variable.Name == noCacheByDefault.Name }) {
		source.Env = append(source.Env, noCacheByDefault)
	}
	pipeline := &v1alpha1.KFPPipeline{TypeMeta: typeOf(v1alpha1.KindKFPPipeline), ObjectMeta: c.metadata(original.Metadata), Spec: v1alpha1.KFPPipelineSpec{Source: source}}
	c.checkPipeline(pipeline.Spec)
	if converted, err := version.Of(pipeline.Spec); err == nil && original.Status.Version != "" {
		c.versions[pipeline.Namespace+"/"+pipeline.Name+":"+original.Status.Version] = converted
	}
	return pipeline
}

func (c *converter) checkPipeline(spec v1alpha1.KFPPipelineSpec) {
	data, _ := json.Marshal(spec) // it was decoded from JSON
	c.report("spec.", kfp.Check(data))
}

// pipelineVersion converts KFP's own PipelineVersion.
func (c *converter) pipelineVersion(original manifest[kubeflowVersion]) metav1.Object {
	spec, name := original.Spec, cmp.Or(original.Spec.VersionName, original.Metadata.Name)
	if _, _, err := version.Split(spec.PipelineName + ":" + name); err != nil {
		c.errs = append(c.errs, fmt.Sprintf("spec.pipelineName: %q with the version %q: %v", spec.PipelineName, name, err))
		return nil
	}
	converted := &v1alpha1.KFPPipelineVersion{
		TypeMeta: typeOf(v1alpha1.KindKFPPipelineVersion), ObjectMeta: c.metadata(original.Metadata),
		Spec: v1alpha1.KFPPipelineSpec{PipelineSpec: spec.PipelineSpec, PlatformSpec: spec.PlatformSpec},
	}
	converted.Name = version.ObjectName(spec.PipelineName, name)
	c.checkPipeline(converted.Spec)
	c.versions[converted.Namespace+"/"+spec.PipelineName+":"+name] = name

	key, created := identity{v1alpha1.KindKFPPipeline, converted.Namespace, spec.PipelineName}, original.Metadata.CreationTimestamp
	if !created.Time.Before(c.newest[key].created.Time) {
		c.newest[key] = newestVersion{created, converted.Spec}
	}
	return converted
}

// newestVersion becomes the pipeline itself, as on Kubeflow. Of those with one creation time, or none, it is the last in the files.
type newestVersion struct {
	created metav1.Time
	spec    v1alpha1.KFPPipelineSpec
}

// impliedPipelines returns a KFPPipeline for each that the files have only versions of.
func (b *batch) impliedPipelines(given map[identity]string) (pipelines []metav1.Object) {
	byName := func(a, b identity) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	}
	for _, key := range slices.SortedFunc(maps.Keys(b.newest), byName) {
		if _, taken := given[key]; !taken {
			pipelines = append(pipelines, &v1alpha1.KFPPipeline{TypeMeta: typeOf(key.kind), ObjectMeta: metav1.ObjectMeta{Namespace: key.namespace, Name: key.name}, Spec: b.newest[key].spec})
		}
	}
	return pipelines
}
