// Package agent groups the code that runs inside a task's pod, and the protocol between that code and the controller.
//
//   - command is the agent's command line, for both of its builds: cmd/launcher, and cmd/transfer with the storage libraries.
//   - data says what the controller asks of the steps that it adds to a Graph's task, and datastep does that.
//   - protocol and launcher are the same two for a KFP task. kfpvalue has KFP's parameter types.
//   - helper says what the CLI asks of its helper pod.
//   - link carries large values to and from the controller.
//   - archive packs files, artifactstore keeps archives by digest, and transfer reaches buckets and registries.
//   - process runs the user's program, and argument encodes an instruction as arguments.
//   - workspacedir explains failures caused by Tekton hiding an image's /workspace.
//
// Code belongs here if it runs in the pod, or if the pod and the controller must agree on it. It imports nothing from
// internal/run or internal/kind. The smaller build is copied into a task's own containers, so it links no Kubernetes or
// cloud library, and the storage SDKs are confined to transfer.
package agent
