package convert

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	operatorGroup   = "pipelines.kubeflow.org"
	operatorVersion = operatorGroup + "/v1beta1"
)

// operatorSpec is the spec of kfp-operator's RunConfiguration.
type operatorSpec struct {
	Run      operatorRun `json:"run"`
	Triggers struct {
		Schedules         []operatorSchedule `json:"schedules"`
		OnChange          []string           `json:"onChange"`
		RunConfigurations []string           `json:"runConfigurations"`
	} `json:"triggers"`
}

type operatorRun struct {
	Provider       string              `json:"provider"`
	Pipeline       string              `json:"pipeline"`
	ExperimentName string              `json:"experimentName"`
	Parameters     []operatorParameter `json:"parameters"`
	Artifacts      []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"artifacts"`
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
	"Pipeline":    "Weft builds nothing from an image: compile the pipeline with the KFP SDK, and apply that as a KFPPipeline of this name",
	"Run":         "start one with tkn weft start",
	"RunSchedule": "put the schedule in a RunConfiguration's spec.triggers.schedules",
	"Experiment":  "a run's experiment is its label " + experimentKey,
	"Provider":    "runs execute in this cluster",
}
