package v1alpha1

// Input puts a file or a folder in one of the Task's workspaces, before its first step. Set one of from, value and url.
type Input struct {
	// Workspace is the Task's name for the workspace. If the task does not bind it, it is an emptyDir.
	Workspace string `json:"workspace"`
	// Path is where the file or folder goes, inside the workspace. The default is the workspace itself.
	Path string `json:"path,omitempty"`
	// From is another task's output, such as $(tasks.clone.results.source). The items of a list go to path/0, path/1 and
	// so on, and those of a split output under their names. An empty value gives no files.
	From *string `json:"from,omitempty"`
	// Value is the text of one file, and may contain references. An array or an object is written as JSON.
	Value *string `json:"value,omitempty"`
	// URL is an object or a folder in a bucket, or a file on a web server. Only its path may contain references.
	URL string `json:"url,omitempty"`
}

// Output takes a file or a folder from one of the Task's workspaces, after its last step.
type Output struct {
	// Name is the name of the result that stands for the files.
	Name string `json:"name"`
	// Workspace is the Task's name for the workspace. If the task does not bind it, it is an emptyDir.
	Workspace string `json:"workspace"`
	// Path is the file or folder, inside the workspace. The default is the whole workspace.
	Path string `json:"path,omitempty"`
	// Optional makes the result empty if there is no such path. Otherwise the task fails.
	Optional bool `json:"optional,omitempty"`
	// When is success (the default), or always, which also takes the files after a step has failed.
	When OutputWhen `json:"when,omitempty"`
	// Split stores each entry of the folder by itself. The result is then a list of objects with name and files, for a forEach.
	Split bool `json:"split,omitempty"`
	// URL also copies the files to a bucket, as plain objects. Only its path may contain references.
	URL string `json:"url,omitempty"`
}

// OutputWhen says after which outcomes an output is taken.
type OutputWhen string

// The values of OutputWhen.
const (
	OutputOnSuccess OutputWhen = "success"
	OutputAlways    OutputWhen = "always"
)

// StdoutResult makes a step's standard output a result, without its last newline.
type StdoutResult struct {
	// Name is the result's name.
	Name string `json:"name"`
	// Step is the step's name. The default is the Task's last step.
	Step string `json:"step,omitempty"`
}
