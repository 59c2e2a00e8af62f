// Package core has no code of its own. Its subfolders contain the logic that knows nothing of Kubernetes:
//
//   - plan is the model that every kind compiles to.
//   - engine decides what a run of a plan does next.
//   - expr evaluates $(…) references and CEL.
//   - contenthash, cycle and plain are small helpers for hashes, graphs and text.
//
// Code belongs here if it does no I/O, imports no Kubernetes library and no Weft package outside core, and is not
// specific to one kind.
package core
