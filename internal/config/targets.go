package config

import (
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// Target lets the runs of one namespace send work to other clusters.
type Target struct {
	Namespace string `json:"namespace"`
	// Clusters are names, or globs such as edge-*.
	Clusters []string `json:"clusters"`
	// RemoteNamespace is where the work runs. The default is Namespace.
	RemoteNamespace string `json:"remoteNamespace,omitempty"`
	// KeepRuns leaves finished runs on their cluster, with their logs, until the run that sent them is deleted.
	KeepRuns Keep `json:"keepRuns,omitempty"`
	// Executor, if set, is whose rights the other cluster's agent checks before it creates a run.
	Executor *Executor `json:"executor,omitempty"`
}

// Executor is a ServiceAccount of the other cluster. Its default namespace is the target's RemoteNamespace.
type Executor struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Keep says which finished runs stay.
type Keep string

// The values of Keep. The default is none.
const (
	KeepFailed Keep = "failed"
	KeepAll    Keep = "all"
)

// Targets lists all that the operator allows.
type Targets []Target

// Find returns the first target that lets a namespace use a cluster.
func (ts Targets) Find(namespace, cluster string) (Target, bool) {
	matches := func(glob string) bool {
		matched, _ := path.Match(glob, cluster) // the globs were checked
		return matched
	}
	for _, target := range ts {
		if target.Namespace == namespace && slices.ContainsFunc(target.Clusters, matches) {
			if target.RemoteNamespace == "" {
				target.RemoteNamespace = namespace
			}
			return target, true
		}
	}
	return Target{}, false
}

func asTargets(name string, targets *Targets) Key {
	return Key{name, func(data map[string]string) error {
		if err := yaml.UnmarshalStrict([]byte(data[name]), targets); err != nil {
			return fmt.Errorf("%s: %w; give a list of {namespace, clusters, remoteNamespace, keepRuns, executor}", name, err)
		}
		for i, target := range *targets {
			if err := target.check(); err != nil {
				return fmt.Errorf("%s[%d].%w", name, i, err)
			}
		}
		return nil
	}}
}

func (t Target) check() error {
	switch {
	case len(validation.IsDNS1123Label(t.Namespace)) > 0:
		return fmt.Errorf("namespace is %q; name one namespace", t.Namespace)
	case t.RemoteNamespace != "" && len(validation.IsDNS1123Label(t.RemoteNamespace)) > 0:
		return fmt.Errorf("remoteNamespace is %q; name one namespace", t.RemoteNamespace)
	case t.KeepRuns != "" && t.KeepRuns != KeepFailed && t.KeepRuns != KeepAll:
		return fmt.Errorf("keepRuns is %q; set it to %s or %s, or leave it out", t.KeepRuns, KeepFailed, KeepAll)
	case t.Executor != nil && len(validation.IsDNS1123Subdomain(t.Executor.Name)) > 0:
		return fmt.Errorf("executor.name is %q; name a ServiceAccount of the other cluster", t.Executor.Name)
	}
	for _, glob := range t.Clusters {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("clusters has %q; give a name, or a glob such as edge-*", glob)
		}
	}
	return nil
}
