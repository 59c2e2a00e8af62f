// Package descriptor registers the ManagedJob.
package descriptor

import (
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/managedjob"
	"weft.dev/weft/internal/run/resolve"
	jobsmanager "weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// Kinds describes the ManagedJob.
var Kinds = []kind.Descriptor{{
	Name: jobsmanager.Kind, Group: jobsmanager.ManagedJobs.Group, Versions: []string{"v1beta1"},
	Resource: jobsmanager.ManagedJobs.Resource, CompatFolder: CompatFolder,
	Compile: managedjob.Compile, Check: kind.CheckAlone(managedjob.Check),
	Claims: resolve.ClaimRules{InDefinition: managedjob.Claims},
}}

// CompatFolder is the ManagedJob's folder of config/compat.
const CompatFolder = "managedjob"
