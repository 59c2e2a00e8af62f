package ir

import (
	"encoding/json"
	"math"
	"time"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/core/plan"
)

// Platform is the second document of a compiled file.
type Platform struct {
	Platforms struct {
		Kubernetes struct {
			Deployment struct {
				Executors map[string]*Pod `json:"executors"`
			} `json:"deploymentSpec"`
			Config PipelineConfig `json:"pipelineConfig"`
		} `json:"kubernetes"`
	} `json:"platforms"`
}

// PipelineConfig is for the whole run. Its times are in seconds.
type PipelineConfig struct {
	Workspace       *Workspace `json:"workspace"`
	ActiveDeadline  Int        `json:"activeDeadlineSeconds"`
	TTLOnCompletion Int        `json:"resourceTtlOnCompletion"`
	TTLOnSuccess    Int        `json:"resourceTtlOnSuccess"`
	TTLOnFailure    Int        `json:"resourceTtlOnFailure"`
}

// Deadline bounds the run. Zero is no limit.
func (c PipelineConfig) Deadline() time.Duration { return c.ActiveDeadline.Seconds() }

// Seconds converts a number of seconds to a duration, clamped to the range that Kubernetes accepts.
func (i Int) Seconds() time.Duration {
	return time.Duration(min(max(i, 0), math.MaxInt32)) * time.Second
}

// Workspace is a volume that a run's tasks share.
type Workspace struct {
	Size       string `json:"size"`
	Kubernetes struct {
		ClaimSpec json.RawMessage `json:"pvcSpecPatch"`
	} `json:"kubernetes"`
}

// Pod contains the Kubernetes settings of one executor. If a field has both a literal and a ParameterInput, the ParameterInput
// wins, and is resolved in the enclosing DAG.
type Pod struct {
	SecretAsEnv       []SecretUse    `json:"secretAsEnv"`
	SecretAsVolume    []SecretUse    `json:"secretAsVolume"`
	ImagePullSecrets  []SecretUse    `json:"imagePullSecret"`
	ConfigMapAsEnv    []ConfigMapUse `json:"configMapAsEnv"`
	ConfigMapAsVolume []ConfigMapUse `json:"configMapAsVolume"`
	FieldPathAsEnv    []struct {
		Name      string `json:"name"`
		FieldPath string `json:"fieldPath"`
	} `json:"fieldPathAsEnv"`

	Claims       []ClaimMount      `json:"pvcMount"`
	EmptyDirs    []EmptyDir        `json:"emptyDirMounts"`
	Ephemerals   []EphemeralVolume `json:"genericEphemeralVolume"`
	SharedMemory *struct {
		Volume string `json:"volumeName"`
		Size   string `json:"size"`
	} `json:"enabledSharedMemory"`

	Metadata Metadata `json:"podMetadata"`
	Security struct {
		User    *Int  `json:"runAsUser"`
		Group   *Int  `json:"runAsGroup"`
		NonRoot *bool `json:"runAsNonRoot"`
	} `json:"securityContext"`
	ImagePullPolicy string `json:"imagePullPolicy"`
	ActiveDeadline  Int    `json:"activeDeadlineSeconds"`

	NodeSelector struct {
		Labels map[string]string `json:"labels"`
		Input  *ParameterInput   `json:"nodeSelectorJson"`
	} `json:"nodeSelector"`
	Tolerations  []Toleration   `json:"tolerations"`
	NodeAffinity []NodeAffinity `json:"nodeAffinity"`
	PodAffinity  []PodAffinity  `json:"podAffinity"`

	InitContainers []InitContainer `json:"initContainers"`
}

// Metadata is an object's labels and annotations.
type Metadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// SecretUse names a Secret, and what a pod does with it.
type SecretUse struct {
	Name  string          `json:"secretName"`
	Input *ParameterInput `json:"secretNameParameter"`
	Use
}

// ConfigMapUse names a ConfigMap, and what a pod does with it.
type ConfigMapUse struct {
	Name  string          `json:"configMapName"`
	Input *ParameterInput `json:"configMapNameParameter"`
	Use
}

// Use says whether a Secret or ConfigMap is mounted, or read into environment variables.
type Use struct {
	MountPath string `json:"mountPath"`
	Keys      []struct {
		SecretKey    string `json:"secretKey"`
		ConfigMapKey string `json:"configMapKey"`
		Variable     string `json:"envVar"`
	} `json:"keyToEnv"`
	Optional *bool `json:"optional"`
}

// ClaimMount mounts a PersistentVolumeClaim.
type ClaimMount struct {
	MountPath string          `json:"mountPath"`
	SubPath   string          `json:"subPath"`
	Input     *ParameterInput `json:"pvcNameParameter"`
	// Older SDKs name the claim with one of these.
	Constant string    `json:"constant"`
	DAGInput string    `json:"componentInputParameter"`
	Output   *Producer `json:"taskOutputParameter"`
}

// Name says where the claim's name comes from.
func (m ClaimMount) Name() *ParameterInput {
	switch {
	case m.Input != nil:
		return m.Input
	case m.DAGInput != "" || m.Output != nil:
		return &ParameterInput{DAGInput: m.DAGInput, Output: m.Output}
	default:
		return &ParameterInput{Runtime: &RuntimeValue{Constant: new(plan.Text(m.Constant))}}
	}
}

// EmptyDir mounts a scratch volume.
type EmptyDir struct {
	Volume    string `json:"volumeName"`
	MountPath string `json:"mountPath"`
	Medium    string `json:"medium"`
	SizeLimit string `json:"sizeLimit"`
}

// EphemeralVolume mounts a claim that lives as long as the pod.
type EphemeralVolume struct {
	Volume       string   `json:"volumeName"`
	MountPath    string   `json:"mountPath"`
	AccessModes  []string `json:"accessModes"`
	Size         string   `json:"size"`
	DefaultClass bool     `json:"defaultStorageClass"`
	Class        string   `json:"storageClassName"`
	Metadata     Metadata `json:"metadata"`
}

// Toleration is one toleration, or any number of them if Input is set.
type Toleration struct {
	Key      string          `json:"key"`
	Operator string          `json:"operator"`
	Value    string          `json:"value"`
	Effect   string          `json:"effect"`
	Seconds  *Int            `json:"tolerationSeconds"`
	Input    *ParameterInput `json:"tolerationJson"`
}

// Requirement is one test of a selector.
type Requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values"`
}

// NodeAffinity is one term, or a whole affinity if Input is set. A term with a weight is preferred rather than required.
type NodeAffinity struct {
	Expressions []Requirement   `json:"matchExpressions"`
	Fields      []Requirement   `json:"matchFields"`
	Weight      *Int            `json:"weight"`
	Input       *ParameterInput `json:"nodeAffinityJson"`
}

// PodAffinity is one term. A term with a weight is preferred rather than required.
type PodAffinity struct {
	PodExpressions       []Requirement     `json:"matchPodExpressions"`
	PodLabels            map[string]string `json:"matchPodLabels"`
	TopologyKey          string            `json:"topologyKey"`
	Namespaces           []string          `json:"namespaces"`
	NamespaceExpressions []Requirement     `json:"matchNamespaceExpressions"`
	NamespaceLabels      map[string]string `json:"matchNamespaceLabels"`
	Weight               *Int              `json:"weight"`
	Anti                 bool              `json:"anti"`
}

// InitContainer runs before the task or, with the restart policy Always, beside it.
type InitContainer struct {
	Name    string            `json:"name"`
	Image   string            `json:"image"`
	Command []string          `json:"command"`
	Args    []string          `json:"args"`
	Env     []kfpvalue.EnvVar `json:"env"`
	Mounts  []struct {
		Volume    string `json:"volumeName"`
		MountPath string `json:"mountPath"`
	} `json:"volumeMounts"`
	RestartPolicy string `json:"restartPolicy"`
	Resources     struct {
		Requests map[string]string `json:"requests"`
		Limits   map[string]string `json:"limits"`
	} `json:"resources"`
}

// Inputs lists what the pod takes from the enclosing DAG. The pod may be nil.
func (p *Pod) Inputs() []ParameterInput {
	if p == nil {
		return nil
	}
	var inputs []ParameterInput
	add := func(input *ParameterInput) {
		if input != nil {
			inputs = append(inputs, *input)
		}
	}
	for _, uses := range [][]SecretUse{p.SecretAsEnv, p.SecretAsVolume, p.ImagePullSecrets} {
		for _, use := range uses {
			add(use.Input)
		}
	}
	for _, uses := range [][]ConfigMapUse{p.ConfigMapAsEnv, p.ConfigMapAsVolume} {
		for _, use := range uses {
			add(use.Input)
		}
	}
	for _, mount := range p.Claims {
		add(mount.Name())
	}
	add(p.NodeSelector.Input)
	for _, toleration := range p.Tolerations {
		add(toleration.Input)
	}
	for _, term := range p.NodeAffinity {
		add(term.Input)
	}
	return inputs
}
