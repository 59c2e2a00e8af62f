// Package agent groups the code that runs inside a task's pod, and the protocol between that code and the controller.
//
//   - protocol defines the instruction that the controller sends to a KFP task's pod, and the result that comes back.
//   - launcher runs the user's program in the user's image (cmd/launcher).
//   - transfer moves artifacts between the pod and object storage (cmd/transfer).
//   - kfpvalue has the KFP parameter types, which the compiler and the launcher share.
//   - workspacedir explains failures caused by Tekton hiding an image's /workspace.
//
// Code belongs here if it runs in the pod, or if the pod and the controller must agree on it. It imports nothing from
// internal/run or internal/kind. The launcher is copied into every KFP task's pod, so it must stay small: it links no
// Kubernetes or cloud library, and the storage SDKs are confined to transfer.
package agent
