package managedjob

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// NodeName returns a job's path in the run.
func NodeName(group, job string) string { return strings.ToLower(group + "-" + job) }

func (w *Workflow) fullName(j *job) string { return w.Name + "-" + j.key }

// Shorten cuts a name to fit a label value or a run's name. It adds a hash, so that different names stay different.
func Shorten(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	hash := fmt.Sprintf("-%.5x", sha256.Sum256([]byte(name)))
	return strings.TrimRight(name[:validation.LabelValueMaxLength-len(hash)], ".-") + hash
}
