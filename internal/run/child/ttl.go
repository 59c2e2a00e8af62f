package child

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
)

// Expires reports whether the child has a TTL, for either end of its run.
func (s Status) Expires() bool { return cmp.Or(s.TTL, s.TTLOnSuccess, s.TTLOnFailure) != nil }

// TTLAfter returns how long the child is kept after its run has succeeded or failed. Nil means as long as the run exists.
func (s Status) TTLAfter(succeeded bool) *time.Duration {
	if succeeded {
		return cmp.Or(s.TTLOnSuccess, s.TTL)
	}
	return cmp.Or(s.TTLOnFailure, s.TTL)
}

func (s *Status) readTTLs(object metav1.Object) {
	read := func(annotation string) *time.Duration {
		if text, set := object.GetAnnotations()[annotation]; set {
			if ttl, err := time.ParseDuration(text); err == nil {
				return &ttl
			}
		}
		return nil
	}
	s.TTL, s.TTLOnSuccess, s.TTLOnFailure = read(weft.TTLAnnotation), read(children.TTLOnSuccessAnnotation), read(children.TTLOnFailureAnnotation)
}

// keptAnnotations are those that say when an object, or the run that it resumes, may be deleted. They are nil for most children.
func keptAnnotations(object metav1.Object) (kept map[string]string) {
	for _, annotation := range []string{weft.TTLAnnotation, children.TTLOnSuccessAnnotation, children.TTLOnFailureAnnotation, weft.ResumeFromAnnotation} {
		if text, set := object.GetAnnotations()[annotation]; set {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[annotation] = text
		}
	}
	return kept
}
