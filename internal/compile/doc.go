// Package compile contains what the compilers of all kinds share. A compiler turns a [Source], which is a CustomRun as
// it was when it started, into a plan. It has no clients, so the controller, the webhook and the CLI agree on what is
// valid. When it needs something from the cluster, such as a Task, it puts a [Lookup] in the plan.
//
// The subfolders are:
//
//   - children builds a child's metadata, workspaces and affinity.
//   - fingerprint describes a child's inputs, so that its success can be reused.
//   - agentstep adds the steps that pass files and large values, and runclaim describes the claims that a run creates.
//   - embedding and snapshot copy named Tasks and Pipelines into a child's spec.
//   - strict decodes a user's YAML or JSON, and explains each mistake.
//   - compiletest runs a plan in memory, for tests.
//
// Code belongs here if several kinds need it to build a plan, and it makes no API request. Code for one kind belongs
// in that kind's folder under internal/kind, and code that makes requests for a run belongs in internal/run.
package compile
