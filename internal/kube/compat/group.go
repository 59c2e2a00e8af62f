// Package compat tells a controller whether Weft serves another project's API group, and watches that group's objects while it does.
package compat

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/system"
)

// Group is an optional API group. It is installed while the ConfigMap compat-<folder> exists in Weft's namespace. The CRD alone
// does not show that, because the original project's operator may have installed it.
type Group struct {
	mutex sync.Mutex
	// stop cancels the context of the functions in starts. It is nil while the group is not installed.
	stop   context.CancelFunc
	starts []func(context.Context)
}

// Watch returns the Group that a folder of config/compat installs. Call it, and WhileInstalled, in a controller's constructor, before the
// watcher starts.
func Watch(ctx context.Context, watcher configmap.Watcher, folder string) *Group {
	group := &Group{}
	if optional, ok := watcher.(configmap.DefaultingWatcher); ok {
		// The watcher reports a deletion by passing this default, which has no UID. It ignores a default in another namespace.
		absent := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: system.Namespace(), Name: "compat-" + folder}}
		optional.WatchWithDefault(absent, func(marker *corev1.ConfigMap) { group.set(ctx, marker.UID != "") })
	}
	return group
}

// Installed reports whether Weft serves the group now.
func (g *Group) Installed() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.stop != nil
}

// WhileInstalled calls start, in a goroutine, each time that the group is installed. Its context ends when the group is removed.
func (g *Group) WhileInstalled(start func(context.Context)) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.starts = append(g.starts, start)
}

func (g *Group) set(parent context.Context, installed bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	switch {
	case installed && g.stop == nil:
		var ctx context.Context
		ctx, g.stop = context.WithCancel(parent)
		for _, start := range g.starts {
			go start(ctx)
		}
	case !installed && g.stop != nil:
		g.stop()
		g.stop = nil
	}
}
