// Package simulation runs the real CustomRun and Semaphore controllers against a modelled cluster, on a
// simulated clock, under faults that a seed chooses. docs/operate/reliability.md says how to use it.
package simulation
