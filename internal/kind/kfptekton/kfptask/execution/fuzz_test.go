package execution

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

// An ID has one spelling, names an object, and gives IDs for its iterations that read back.
func FuzzExecutionID(f *testing.F) {
	f.Add("run.a/0f-9", uint16(0))
	f.Add("run/uid/empty", uint16(7))
	f.Add("run/uid/12", uint16(1))
	f.Fuzz(func(t *testing.T, text string, index uint16) {
		id, err := Parse(text)
		if err != nil {
			return
		}
		if id.String() != text || len(validation.IsDNS1123Subdomain(id.Name)) > 0 || id.Empty && id.Iteration != nil {
			t.Fatalf("%q is read as %+v", text, id)
		}
		part, err := Parse(id.At(int(index)).String())
		if err != nil || part.Name != id.Name || part.UID != id.UID || part.Empty || part.Iteration == nil || *part.Iteration != int(index) {
			t.Errorf("iteration %d of %q is read as %+v, %v", index, text, part, err)
		}
	})
}
