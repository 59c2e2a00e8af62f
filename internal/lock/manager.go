package lock

import (
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile"
	clients "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
)

// Manager is what the runs of one process share of the Semaphores.
type Manager struct {
	Client func(namespace string) clients.SemaphoreInterface
	// Cached must have the index ByRun.
	Cached cache.Indexer
}

// Holder makes the Holder of a run that has been loaded.
func (m *Manager) Holder(source *compile.Source) *Holder {
	return &Holder{Source: source, Client: m.Client, Cached: m.Cached}
}
