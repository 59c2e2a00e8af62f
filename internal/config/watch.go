package config

import (
	"cmp"
	"sync/atomic"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/configmap"
)

// Watch returns a function that returns the latest valid settings.
func Watch(watcher configmap.Watcher, logger *zap.SugaredLogger, sections ...AnySection) func() Settings {
	var latest atomic.Pointer[Settings]
	latest.Store(new(Defaults()))
	watcher.Watch(MapName, func(m *corev1.ConfigMap) {
		if unknown := unknownKeys(m.Data, sections); len(unknown) > 0 {
			logger.Warnw("Ignoring unknown keys of ConfigMap "+MapName+"; check their spelling", "keys", unknown)
		}
		settings, err := Parse(m.Data, sections...)
		if err != nil {
			logger.Errorw("Keeping the previous settings", zap.Error(err))
			// After a restart those are the defaults. With no sink, the runs' events would be lost for a typo in another key.
			settings = *latest.Load()
			settings.Finished.CloudEventsSink = cmp.Or(settings.Finished.CloudEventsSink, m.Data[sinkKey])
		}
		latest.Store(&settings)
	})
	return func() Settings { return *latest.Load() }
}
