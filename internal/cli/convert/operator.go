package convert

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const (
	operatorGroup   = "pipelines.kubeflow.org"
	operatorVersion = operatorGroup + "/v1beta1"
	// kubeflowVersionAPI is that of KFP's own Pipeline and PipelineVersion, in the same group.
	kubeflowVersionAPI = operatorGroup + "/v2beta1"
)

// manifest is an object of that group.
type manifest[Spec any] struct {
	Metadata metav1.ObjectMeta
	Spec     Spec
	Status   operatorStatus
}

// operatorStatus has the fields that are read, of any kind's status.
type operatorStatus struct {
	Version         string `json:"version"`
	CompletionState string `json:"completionState"`
	Provider        struct {
		ID string `json:"id"`
	} `json:"provider"`
}

type operatorPipeline struct {
	Provider  string                       `json:"provider"`
	Image     string                       `json:"image"`
	Env       []v1alpha1.KFPSourceVariable `json:"env"`
	Framework struct {
		Name       string                     `json:"name"`
		Parameters map[string]json.RawMessage `json:"parameters"`
	} `json:"framework"`
}

type operatorRunSchedule struct {
	operatorRun `json:",inline"`
	Schedule    operatorSchedule `json:"schedule"`
}

// kubeflowVersion is the spec of KFP's PipelineVersion.
type kubeflowVersion struct {
	PipelineName string                `json:"pipelineName"`
	VersionName  string                `json:"versionName"`
	PipelineSpec runtime.RawExtension  `json:"pipelineSpec"`
	PlatformSpec *runtime.RawExtension `json:"platformSpec"`

	// These only describe it.
	DisplayName     string            `json:"displayName"`
	Description     string            `json:"description"`
	CodeSourceURL   string            `json:"codeSourceURL"`
	PipelineSpecURI string            `json:"pipelineSpecURI"`
	Tags            map[string]string `json:"tags"`
}

// operatorSpec is the spec of kfp-operator's RunConfiguration.
type operatorSpec struct {
	Run      operatorRun      `json:"run"`
	Triggers operatorTriggers `json:"triggers"`
}

type operatorTriggers struct {
	Schedules         []operatorSchedule `json:"schedules"`
	OnChange          []string           `json:"onChange"`
	RunConfigurations []string           `json:"runConfigurations"`
}

type operatorRun struct {
	Provider       string                      `json:"provider"`
	Pipeline       string                      `json:"pipeline"`
	ExperimentName string                      `json:"experimentName"`
	Parameters     []operatorParameter         `json:"parameters"`
	Artifacts      []v1alpha1.ExportedArtifact `json:"artifacts"`
}

type operatorParameter struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	ValueFrom *struct {
		RunConfigurationRef struct {
			Name           string `json:"name"`
			OutputArtifact string `json:"outputArtifact"`
			Optional       bool   `json:"optional"`
		} `json:"runConfigurationRef"`
	} `json:"valueFrom"`
}

type operatorSchedule struct {
	CronExpression string       `json:"cronExpression"`
	StartTime      *metav1.Time `json:"startTime"`
	EndTime        *metav1.Time `json:"endTime"`
}

// otherKinds says what takes the place of each of the operator's other kinds.
var otherKinds = map[string]string{
	"Pipeline":   "its PipelineVersions become the KFPPipeline",
	"Experiment": "a run's experiment is its label " + experimentKey,
	"Provider":   "runs execute in this cluster",
}
