package plan

import (
	"path"
	"slices"
	"strings"
)

// Mount is a folder of a PersistentVolumeClaim. Path is clean and relative, and empty for the whole claim.
type Mount struct {
	Claim    string `json:"claim"`
	Path     string `json:"path,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Overlaps reports whether one of the two folders contains the other.
func (m Mount) Overlaps(other Mount) bool { return m.Contains(other) || other.Contains(m) }

// Contains reports whether the other folder is this one, or is inside it.
func (m Mount) Contains(other Mount) bool {
	rest, found := strings.CutPrefix(other.Path, m.Path)
	return m.Claim == other.Claim && found && (m.Path == "" || rest == "" || rest[0] == '/')
}

// CommonAncestor returns the smallest folder that contains this one and another of the same claim.
func (m Mount) CommonAncestor(other Mount) Mount {
	for m.Path != "" && !m.Contains(other) {
		parent, _ := path.Split(m.Path)
		m.Path = strings.TrimSuffix(parent, "/")
	}
	return m
}

// Writable leaves out the mounts that are read-only.
func Writable(mounts []Mount) []Mount {
	return slices.DeleteFunc(slices.Clone(mounts), func(m Mount) bool { return m.ReadOnly })
}
