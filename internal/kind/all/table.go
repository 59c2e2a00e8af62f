package kinds

import (
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/kind/keptn"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfptekton/anysequencer"
	"weft.dev/weft/internal/kind/kfptekton/celtask"
	"weft.dev/weft/internal/kind/kfptekton/dialect"
	"weft.dev/weft/internal/kind/kfptekton/exithandler"
	"weft.dev/weft/internal/kind/kfptekton/kfptask"
	"weft.dev/weft/internal/kind/kfptekton/pipelineloop"
	"weft.dev/weft/internal/kind/managedjob"
	"weft.dev/weft/internal/kind/pipeline"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/run/status"
	jobsmanager "weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
	"weft.dev/weft/pkg/apis/weft"
)

// entry is all that the controller and the CLI know of one kind.
type entry struct {
	name        string
	apiVersions []string
	compile     compile.Compiler
	// The rest is optional. CheckerFor, DialectFor, InputsOf, TakesAnyParam and IsIncidental give it out.
	check      Checker
	dialect    status.Dialect
	inputs     func(spec []byte) []string
	anyParam   bool
	incidental bool
}

var (
	inWeft      = versions(weft.GroupName, "v1alpha1")
	inTekton    = versions("tekton.dev", "v1", "v1beta1")
	inJobs      = versions(compat.ManagedJob, "v1beta1")
	inKeptn     = versions(compat.Keptn, "v1", "v1beta1", "v1alpha3", "v1alpha2", "v1alpha1")
	inKFPTekton = versions(compat.KFPTekton, "v1alpha1")
	inCEL       = versions(compat.CEL, "v1alpha1")
)

var table = []entry{
	{name: compile.KindGraph, apiVersions: inWeft, compile: graph.Compile, check: graph.CheckAmong},
	{name: kfp.Kind, apiVersions: inWeft, compile: kfp.Compile, check: alone(kfp.Check), inputs: kfp.Inputs},
	{name: compile.KindPipeline, apiVersions: inTekton, compile: pipeline.Compile, check: alone(pipeline.Check)},
	{name: jobsmanager.Kind, apiVersions: inJobs, compile: managedjob.Compile, check: alone(managedjob.Check)},
	{name: keptnv1.Kind, apiVersions: inKeptn, compile: keptn.Compile, check: alone(keptn.Check), anyParam: true},
	{
		name: kfptekton.KindPipelineLoop, apiVersions: inKFPTekton, compile: pipelineloop.Compile, check: alone(pipelineloop.Check),
		dialect: dialect.PipelineLoop, anyParam: true,
	},
	{
		name: kfptekton.KindExitHandler, apiVersions: inKFPTekton, compile: exithandler.Compile, check: alone(exithandler.Check),
		dialect: dialect.ExitHandler, anyParam: true,
	},
	{name: kfptekton.KindBreakTask, apiVersions: inKFPTekton, compile: pipelineloop.CompileBreak, anyParam: true, incidental: true},
	{name: anysequencer.Kind, apiVersions: inKFPTekton, compile: anysequencer.Compile, check: alone(anysequencer.Check), anyParam: true},
	{name: kfptask.Kind, apiVersions: inKFPTekton, compile: kfptask.Compile, check: alone(kfptask.Check), anyParam: true},
	{name: "CEL", apiVersions: inCEL, compile: celtask.Compile, anyParam: true, incidental: true},
}

func versions(group string, names ...string) []string {
	var apiVersions []string
	for _, name := range names {
		apiVersions = append(apiVersions, group+"/"+name)
	}
	return apiVersions
}
