// Command any-task is a step that waits until any one of its PipelineRun's tasks has succeeded.
// It takes the flags of kfp-tekton's any-sequencer.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"weft.dev/weft/internal/kind/kfptekton/sequencer"
	"weft.dev/weft/internal/kind/kfptekton/sequencer/siblings"
)

func main() {
	if err := newCommand(inCluster).Execute(); err != nil {
		os.Exit(1)
	}
}

// inCluster returns a reader that uses the pod's ServiceAccount.
func inCluster(namespace, name string) (reader, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the API server: %w", err)
	}
	config.Timeout = time.Minute
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	pod, _ := os.Hostname() // without it, Read only fails to notice that a watched task depends on this one
	return siblings.Reader{Client: client, Namespace: namespace, Name: name, Pod: pod}, nil
}

type reader interface {
	Read(ctx context.Context, watched []string) (sequencer.Pipeline, error)
}
