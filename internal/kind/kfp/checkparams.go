package kfp

import (
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// Inputs names the params and artifacts that a run of a spec may be given.
func Inputs(spec []byte) []string {
	declared := Params(spec)
	return append(slices.Sorted(maps.Keys(declared.Parameters)), slices.Sorted(maps.Keys(declared.Artifacts))...)
}

// CheckParams returns the first reason why a run with these params would be rejected.
func CheckParams(declared ir.Definitions, params v1beta1.Params) error {
	return checkParams(declared, params, nil)
}

// CheckParam is CheckParams for a run whose other params are not known yet.
func CheckParam(declared ir.Definitions, param v1beta1.Param) error {
	return checkParams(declared, v1beta1.Params{param}, &compile.Preview{AssumeInputs: true})
}

func checkParams(declared ir.Definitions, params v1beta1.Params, preview *compile.Preview) error {
	_, err := rootInputs(&compile.Source{Spec: v1beta1.CustomRunSpec{Params: params}, Preview: preview}, &ir.Component{Inputs: declared})
	return err
}
