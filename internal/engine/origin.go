package engine

import "strings"

// Origin is the node that really did the work of one that was reused.
type Origin struct {
	// Run is the name of the CustomRun.
	Run string
	// Path is the node's path in that run.
	Path string
}

// originIn reads the run's name off the end of "run NAME" or "the cache, stored by run NAME".
func originIn(reusedFrom, path string) Origin {
	return Origin{Run: reusedFrom[strings.LastIndex(reusedFrom, " ")+1:], Path: path}
}
