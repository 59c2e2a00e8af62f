// Package graph compiles the Graph kind: tasks with dependencies, conditions, loops and nested graphs.
//
// A spec goes through four stages:
//
//  1. load (check.go) decodes and checks it. The result is a definition, which also records what each task reads of the others.
//  2. The compiler (compile.go, library.go) looks up the Tasks, Graphs and Pipelines that the definition names.
//  3. A frame (frame.go, group.go) binds the definition to params and workspaces, and makes a plan.Group with a node for each task.
//  4. Each time the engine starts a node (node.go), an evaluator replaces the task's references and returns the plan.Body
//     of that attempt: a skip, a loop, a child, a gate, or a nested graph, which goes through these stages in turn.
//
// The hub is the cluster on which Weft runs. A remote task is one that runs on another cluster.
package graph
