// Package e2e tests Weft as deployed, with real Tekton. Run it with make test-e2e.
//
// A real pod costs over a second of CPU, so a test uses one only where a step has to run.
// The rest use the kwok node, or tasks with no pod.
package e2e
