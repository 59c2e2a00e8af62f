package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const (
	// segmentBytes is small because each append rewrites the whole tail, and etcd keeps every revision for a while.
	segmentBytes = 64 << 10
	// maxSegmentBytes is the most that any release writes.
	maxSegmentBytes = 512 << 10
)

func newSegment(run metav1.Object, number int) *v1alpha1.Journal {
	uid := sha256.Sum256([]byte(run.GetUID()))
	return &v1alpha1.Journal{
		ObjectMeta: metav1.ObjectMeta{
			Name:            kmeta.ChildName(run.GetName(), fmt.Sprintf("-%x-%d", uid[:5], number)),
			Namespace:       run.GetNamespace(),
			Labels:          map[string]string{weft.RunLabel: run.GetName(), weft.RunUIDLabel: string(run.GetUID())},
			OwnerReferences: []metav1.OwnerReference{children.OwnerReference(run.GetName(), run.GetUID())},
		},
		Spec: v1alpha1.JournalSpec{Format: Format, Segment: number},
	}
}

// Each append compresses the whole tail again, so speed counts for more than size.
var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return compressor
}}

// trackedFields makes the API server add a managedFields entry for the write, whose time LastWrite reads. The server adds
// none when it updates an object that has no entry at all.
var trackedFields = []metav1.ManagedFieldsEntry{{
	Manager: "journal", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: v1alpha1.SchemeGroupVersion.String(),
	FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:spec":{}}`)},
}}

// withContent returns a copy of a segment with new content.
func withContent(segment *v1alpha1.Journal, before string, content []byte) *v1alpha1.Journal {
	var data bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&data)
	_, _ = compressor.Write(content) // a Buffer does not fail
	_ = compressor.Close()

	sealed := *segment
	sealed.ManagedFields = trackedFields
	sealed.Spec.Data, sealed.Spec.Checksum = data.Bytes(), checksum(before, content)
	return &sealed
}

func checksum(before string, content []byte) string {
	sum := sha256.Sum256(append([]byte(before), content...))
	return hex.EncodeToString(sum[:])
}

// loadSegments sorts and checks the segments, and leaves j at the end of the last. It returns where each starts in the stream.
func (j *Journal) loadSegments(segments []v1alpha1.Journal) (starts []int, err error) {
	slices.SortFunc(segments, func(a, b v1alpha1.Journal) int { return cmp.Compare(a.Spec.Segment, b.Spec.Segment) })
	for _, segment := range segments {
		if segment.Spec.Format != Format {
			return nil, &NewerError{fmt.Sprintf("format %d", segment.Spec.Format)}
		}
	}
	before := string(j.run.GetUID())
	for number, segment := range segments {
		if segment.Spec.Segment != number {
			return nil, damaged("segment %d is missing", number)
		}
		content, err := inflate(segment.Spec.Data)
		if len(content) > maxSegmentBytes {
			return nil, damaged("Journal %s was altered: it inflates to more than %d KiB", segment.Name, maxSegmentBytes>>10)
		}
		if err != nil || checksum(before, content) != segment.Spec.Checksum {
			return nil, damaged("Journal %s was altered", segment.Name)
		}
		j.tail, j.tailContent, j.previousChecksum = &segment, content, before
		before, starts = segment.Spec.Checksum, append(starts, j.stored)
		if len(content) > 0 {
			j.stored, j.torn = j.stored+len(content), !bytes.HasSuffix(content, []byte("\n"))
		}
	}
	return starts, nil
}

// contentFrom returns the stream after an offset, which is at most its length.
func contentFrom(segments []v1alpha1.Journal, starts []int, offset int) *bufio.Reader {
	if offset == 0 {
		return bufio.NewReader(contentOf(segments))
	}
	next, _ := slices.BinarySearch(starts, offset)
	content := bufio.NewReader(contentOf(segments[next-1:]))
	_, _ = content.Discard(offset - starts[next-1]) // loadSegments has read these bytes
	return content
}

// contentOf decompresses checked segments again as they are read, and releases each afterwards. So the whole journal is
// never in memory beside the values that are decoded from it.
func contentOf(segments []v1alpha1.Journal) io.Reader {
	members := make([]io.Reader, len(segments))
	for i, segment := range segments {
		members[i] = bytes.NewReader(segment.Spec.Data)
	}
	// Gzip streams that follow each other are one stream.
	content, err := gzip.NewReader(io.MultiReader(members...))
	if err != nil {
		return bytes.NewReader(nil) // there is no segment, as loadSegments has inflated each
	}
	return content
}

func inflate(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxSegmentBytes+1))
}
