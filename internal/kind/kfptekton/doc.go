// Package kfptekton groups the custom tasks that replace those of kfp-tekton, the Tekton back end of Kubeflow Pipelines.
//
// Each kind has a compiler, which is pure and has no client:
//
//   - pipelineloop compiles PipelineLoop and BreakTask.
//   - exithandler compiles ExitHandler.
//   - anysequencer compiles AnySequencer.
//   - kfptask compiles KFPTask, and uses internal/kind/kfp for inputs and containers.
//   - celtask compiles the CEL custom task.
//
// The other packages support them:
//
//   - subpipeline builds the child PipelineRuns of loops and exit handlers.
//   - sequencer decides when a wait for any one task is over, for both AnySequencer and cmd/any-task.
//     Its subpackage siblings reads those tasks from the API server.
//   - descriptor registers the kinds, answers their look-ups, and formats their status.
//
// Code belongs here if it exists only for compatibility with kfp-tekton. Code that any KFP pipeline needs belongs in
// internal/kind/kfp.
package kfptekton
