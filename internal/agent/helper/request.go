// Package helper is the agreement between `tkn weft artifacts` and its helper pod. The CLI may be unable to reach a store,
// and can never mount a claim. So it starts the agent in a pod, and runs one Request there through pods/exec.
package helper

import (
	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
)

// The agent's commands for a helper pod.
const (
	// CommandIdle is the container's own, and only waits.
	CommandIdle = "idle"
	// CommandServe reads a Request, as one line of JSON, from its standard input, and writes a Response in the same way.
	CommandServe = "serve"
)

// Request has one of Get, Put and Prune.
type Request struct {
	// Store is an artifact store's URL. For plain files, it only says how to reach their bucket, and may be empty.
	Store     string         `json:"store,omitempty"`
	Namespace string         `json:"namespace"`
	Limits    archive.Limits `json:"limits"`

	// Get is answered with an archive. Put is followed by one.
	Get   *Location                   `json:"get,omitempty"`
	Put   *Location                   `json:"put,omitempty"`
	Size  int64                       `json:"size,omitempty"`
	Prune *artifactstore.PruneOptions `json:"prune,omitempty"`
}

// Location is an archive of the store or, if URL is set, plain files in a bucket or on a claim.
type Location struct {
	Reference archive.Reference `json:"reference,omitempty"`
	URL       string            `json:"url,omitempty"`
}

// Response is followed by an archive of Size bytes, for a Get.
type Response struct {
	Size   int64                  `json:"size,omitempty"`
	Pruned []artifactstore.Pruned `json:"pruned,omitempty"`
}
