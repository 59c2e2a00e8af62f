package journal

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func isRefusal(err error) bool {
	_, damaged := errors.AsType[*DamagedError](err)
	_, newer := errors.AsType[*NewerError](err)
	return damaged || newer
}

// A stream with true checksums is refused as damaged or newer, or else takes a further batch and loses no record by it.
func FuzzStream(f *testing.F) {
	const opening = `{"source":{"compiler":2,"spec":{"params":[{"name":"a","value":["b"]}]}}}` + "\n"
	f.Add([]byte(opening + `{"records":[{"type":"end","node":"a[#0]","at":1,"outcome":{"state":"Succeeded","results":{"r":[1.50]}}}]}` + "\n"))
	f.Add([]byte(opening + `{"rec` + tornMarker + `{"records":[{"type":"learn","answer":{}}]}` + "\n{"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		store := &memory{}
		if _, err := store.put(withContent(newSegment(run, 0), string(run.UID), stream)); err != nil {
			t.Fatal(err)
		}
		j, before, err := Load(t.Context(), store, run, 0)
		if err != nil {
			if !isRefusal(err) {
				t.Fatalf("%v would be tried again for ever", err)
			}
			return
		}
		next := batch("next", 1)
		if before.Source == nil {
			next.Source = first().Source
		}
		if err := write(t, j, next); err != nil {
			t.Fatal(err)
		}
		_, after := load(t, store)
		if diff := cmp.Diff(append(before.Records, next.Records...), after.Records); diff != "" || after.Source == nil {
			t.Errorf("after one more batch the source is %v, and the records differ:\n%s", after.Source, diff)
		}
	})
}

// No change to a segment's bytes changes what is loaded: it is refused, or it made no difference.
func FuzzSegment(f *testing.F) {
	content := []byte(`{"source":{"compiler":2},"records":[{"type":"open","at":1}]}` + "\n")
	sealed := withContent(newSegment(run, 0), string(run.UID), content)
	f.Add(sealed.Spec.Data, 0)
	f.Add(slices.Concat(sealed.Spec.Data, sealed.Spec.Data), 0)
	f.Fuzz(func(t *testing.T, data []byte, number int) {
		altered := *sealed
		altered.Spec.Data, altered.Spec.Segment = data, number
		j, _, err := Load(t.Context(), &memory{segments: []v1alpha1.Journal{altered}}, run, 0)
		if err != nil && !isRefusal(err) || err == nil && (number != 0 || !bytes.Equal(j.tailContent, content)) {
			t.Errorf("segment %d gives %v", number, err)
		}
	})
}
