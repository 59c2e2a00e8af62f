package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// childName returns a readable prefix and a hash. The hash includes the number of the node's launches over the whole run,
// so no retry, at any level, repeats a name.
func (r *Run) childName(n *node) string {
	const maxName, hashBytes, maxTask = 63, 6, 24
	serial := r.launchesOf(n).count
	child, _ := n.body.(plan.Child)
	hashed := make([]byte, 0, 128)
	for _, field := range []string{r.config.UID, "\x00", n.id, "\x00", strconv.Itoa(serial)} {
		hashed = append(hashed, field...)
	}
	sum := sha256.Sum256(hashed)
	if child.Name != nil {
		if name := child.Name(serial, hex.EncodeToString(sum[:])); name != "" {
			return name
		}
	}

	named, suffix := n, make([]byte, 0, maxName)
	if n.iteration {
		named = n.parent
	}
	if named.Name != "" {
		suffix = append(append(suffix, '-'), shorten(named.Name, maxTask)...)
	}
	if n.iteration {
		suffix = strconv.AppendInt(append(suffix, '-'), int64(n.index), 10)
	}
	suffix = hex.AppendEncode(append(suffix, '-'), sum[:hashBytes])
	return shorten(r.config.Name, maxName-len(suffix)) + string(suffix)
}

func shorten(name string, length int) string {
	return strings.TrimRight(name[:min(len(name), length)], "-.")
}
