// Package kind defines what a kind of custom task is to the rest of Weft: a Descriptor.
//
// Each folder here contains all that is one project's own. Its compilers are pure: they turn a definition into a plan,
// and import no client and nothing of package run. Its package descriptor registers them, and contains what does need the
// cluster: the handlers of its look-ups, and the wording of its status. Package all lists the descriptors.
package kind

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/status"
)

// Descriptor is all that the controller and the CLI know of one kind. Only Name, Group, Versions and Compile are required.
type Descriptor struct {
	Name, Group string
	// Versions lists those that a CustomRun may name, the preferred one first.
	Versions []string
	// Resource is the plural name under which definitions are stored, if a run can refer to one by name.
	Resource string
	// Read, if set, replaces the GET of Resource, for the controller and the CLI. It checks the name itself.
	Read resolve.ObjectReader
	// CompatFolder is the folder of config/compat that must be applied, for a kind of another project's API group.
	CompatFolder string

	Compile compile.Compiler
	Check   Checker
	// Lookups answers those that the compiler declares. One for the kind's own definitions replaces the usual read of Resource.
	Lookups []resolve.Handler
	Claims  resolve.ClaimRules
	// Settings are the kind's keys of the ConfigMap config-defaults.
	Settings config.AnySection
	// StatusFormat is the wording that the users of the replaced controller depend on.
	StatusFormat status.Format

	CLI CLI
}

// Checker lists the faults of a spec, given as JSON, with no run. answer gives nil for a definition that is not at hand.
type Checker func(spec []byte, outer compile.Outer, answer func(plan.Request) []byte) compile.Problems

// CheckAlone makes the Checker of a spec that depends on nothing around it.
func CheckAlone(check func(spec []byte) compile.Problems) Checker {
	return func(spec []byte, _ compile.Outer, _ func(plan.Request) []byte) compile.Problems { return check(spec) }
}

// Type gives the kind's type in one of its versions.
func (d Descriptor) Type(version string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: d.Group + "/" + version, Kind: d.Name}
}
