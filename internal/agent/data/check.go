package data

import (
	"strconv"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/core/plan"
)

// Stored is something in an artifact store that a success needs: an archive, or a folder of plain files.
type Stored struct {
	Archive archive.Reference `json:"archive,omitempty"`
	// Folder is a URL in a bucket or, on a claim, a path under protocol.ArtifactsDir. Files counts those that were put there.
	Folder string `json:"folder,omitempty"`
	Files  int    `json:"files,omitempty"`
}

func (s Stored) String() string {
	if s.Folder != "" {
		return "files at " + s.Folder
	}
	return "output " + string(s.Archive)
}

// FolderResult names the result of a task whose outputs are plain files. Its value is from FolderValue.
const FolderResult = "weft.dev/stored"

// FolderValue returns a Stored's Folder and Files as a result.
func FolderValue(folder string, files int) plan.Value {
	return plan.MapOf(map[string]plan.Value{"folder": plan.Text(folder), "files": plan.Int(int64(files))})
}

// StoredIn returns what some results name in a store.
func StoredIn(results map[string]plan.Value) (stored []Stored) {
	if folder, found := results[FolderResult]; found {
		files, _ := strconv.Atoi(folder.Fields["files"].Text) // FolderValue wrote it
		return []Stored{{Folder: folder.Fields["folder"].Text, Files: files}}
	}
	for _, reference := range archive.FindInResults(results) {
		stored = append(stored, Stored{Archive: reference})
	}
	return stored
}

// Check asks what a store still has.
type Check struct {
	Store     string   `json:"store"`
	Namespace string   `json:"namespace"`
	Wanted    []Stored `json:"wanted"`
}

// PresentResult answers a Check. It is a number in base 62, whose bit i is set if the store has all of Wanted[i].
const (
	PresentResult = "present"
	PresentBase   = 62
)
