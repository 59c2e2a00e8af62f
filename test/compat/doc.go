// Package compat tests the kinds that Weft serves for other projects, on a cluster with real pods.
// Tests with Corpus in their names run those projects' own files, from the folder that WEFT_CORPUS names.
package compat
