package kind

import (
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
)

// CLI is what a kind adds to `tkn weft`. Every field is optional, and every spec is passed as JSON.
type CLI struct {
	// Inputs names the params that a spec declares outside a list "params" like Tekton's.
	Inputs func(spec []byte) []string
	// AnyParam lets a run be given params that its definition does not declare.
	AnyParam bool
	// Incidental is set for a kind that only controls the pipeline around it, as a BreakTask does. Its runs are hidden by default.
	Incidental bool

	// For reading files, and for validate.

	// Files reads a file format of the kind's own.
	Files *FileFormat
	// ResultShapes says which results of a spec are lists. It returns none if the spec is invalid.
	ResultShapes func(spec []byte, outer compile.Outer) map[string]compile.ResultShape
	// CheckPipelineRun checks a PipelineRun that Weft will turn into a run of this kind. For any other, applies is false.
	// The problems' fields start at the root of the object.
	CheckPipelineRun func(run *tektonv1.PipelineRun) (problems compile.Problems, applies bool)

	// For start.

	// StartsByName has `start NAME` look for a definition of this kind when --kind is not given.
	StartsByName bool
	// StartFlags are added to the command.
	StartFlags []StartFlag
	// CheckStart returns the error that the controller would fail a run of this spec with, so that none is created.
	CheckStart func(run *v1beta1.CustomRunSpec, spec []byte) error
	// EmbedsMetadata copies a definition's labels and annotations into the run that embeds its spec.
	EmbedsMetadata bool
	// Bundle has start apply the definitions that come with a run.
	Bundle *Bundle

	// For resuming a run with retry.

	// Parent returns the PipelineRun that a run was created for, where that is not the run's controller.
	Parent func(run metav1.Object) (metav1.OwnerReference, bool)
	// CreatesClaim reports whether a PersistentVolumeClaim has the name of one that a run creates for itself, and a resume takes over.
	CreatesClaim func(name string) bool
}

// StartFlag is a string flag of start.
type StartFlag struct {
	Name, Usage string
	// Apply edits the run that is about to be created, if the flag is set. The run may be a PipelineRun, or a CustomRun of any kind.
	Apply func(run *unstructured.Unstructured, value string) error
}

// Bundle describes the files of a project whose runs come with their definitions. Of other files, start creates only the run.
type Bundle struct {
	// DefinitionsField is "metadata.annotations." and the key under which a PipelineRun may contain definitions, as a JSON array.
	DefinitionsField string
	// Matches reports whether a run is the project's. apiVersions has those of the custom tasks that it uses.
	Matches func(run *unstructured.Unstructured, apiVersions map[string]bool) bool
	// MayApply reports whether start applies a definition that the run refers to.
	MayApply func(definition *unstructured.Unstructured, inAnnotation bool) bool
	// Prepare edits the run and those definitions before they are sent.
	Prepare func(run *unstructured.Unstructured, definitions []*unstructured.Unstructured, now time.Time)
}

// FileFormat converts the documents that another tool writes, which are not Kubernetes objects, to definitions. Every field is required.
type FileFormat struct {
	// Normalize may edit a document before it is converted to JSON. It is called for every document.
	Normalize func(document *yaml.Node)
	// Convert is called for each document that is not a Kubernetes object.
	// A document that it recognizes yields no Manifest if it was only added to the previous one.
	Convert func(RawDocument) (converted *Manifest, recognized bool)
	// WrittenField returns the field of a definition that the user wrote, for a field that the compiler reported a problem in.
	WrittenField func(definition *unstructured.Unstructured, reported string) string
	// CheckParam checks one of a Manifest's Params against its spec.
	CheckParam func(spec []byte, param v1beta1.Param) error
}

// RawDocument is a YAML or JSON document that has no apiVersion and kind.
type RawDocument struct {
	// Node may be nil.
	Node   *yaml.Node
	Fields map[string]any
	// InFolder is set if the user named only the file's folder, so that the file may be unrelated.
	InFolder bool
	// Previous is the last Manifest that was read from the same file, or nil.
	Previous *Manifest
	// Report adds an error at a line of the file.
	Report func(line int, format string, args ...any)
}

// Manifest is a Kubernetes object that was read from a file.
type Manifest struct {
	Object *unstructured.Unstructured
	// Node has the lines of the object's fields. It may be nil.
	Node *yaml.Node
	// Misread lists the values that YAML changed, such as a bare 3.10. It is filled in as the file is read, since start then edits Object.
	Misread []strict.Misreading

	// The rest is set only by a FileFormat.

	// PathInFile maps the path of a field of Object to its path in the file.
	PathInFile func(field string) string
	// Params are values that the file has for a run, in the map at ParamsField.
	Params      v1beta1.Params
	ParamsField string
}
