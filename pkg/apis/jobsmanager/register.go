// Package jobsmanager contains the names of the jobs-manager-operator's API, which Weft serves.
//
// +weft:folder=managedjob
package jobsmanager

import "weft.dev/weft/pkg/apis/weft"

// GroupName is the API group of ManagedJob.
const GroupName = "jobsmanager.raczylo.com"

// The original spells this prefix without the group's "s".
const prefix = "jobmanager.raczylo.com/"

// Labels on a job's TaskRuns and pods.
const (
	WorkflowLabel = prefix + "workflow-name"
	GroupLabel    = prefix + "group-name"
	// JobNameLabel is the job's full name, and JobIDLabel its bare one.
	JobNameLabel = prefix + "job-name"
	JobIDLabel   = prefix + "job-id"
)

// Finalizer keeps a deleted ManagedJob until its children have gone.
const Finalizer = prefix + "finalizer"

// TemplateAnnotation keeps a ManagedJob from starting by itself, when it is "true".
const TemplateAnnotation = weft.GroupName + "/template"

// NameAnnotation is the name that full job names start with, in the metadata of an embedded spec.
const NameAnnotation = weft.GroupName + "/managedjob"
