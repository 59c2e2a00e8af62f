package limits_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/remote"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// gzipBomb inflates to its start and then a gibibyte of one letter.
func gzipBomb(start string) []byte {
	member := func(text string) []byte {
		var data bytes.Buffer
		zipper := gzip.NewWriter(&data)
		_, _ = zipper.Write([]byte(text)) // a Buffer does not fail
		_ = zipper.Close()
		return data.Bytes()
	}
	return slices.Concat(member(start), bytes.Repeat(member(strings.Repeat("x", 1<<20)), 1<<10))
}

// oneSegment is a journal that is only read.
type oneSegment struct {
	journal.Store
	data []byte
}

func (s oneSegment) List(context.Context, metav1.ListOptions) (*v1alpha1.JournalList, error) {
	return &v1alpha1.JournalList{Items: []v1alpha1.Journal{{Spec: v1alpha1.JournalSpec{Format: journal.Format, Data: s.data}}}}, nil
}

func ofInstruction(argument func() string) func(*testing.T) string {
	return func(*testing.T) string {
		_, err := protocol.Instruction{Command: []string{argument()}}.Encode()
		return fmt.Sprint(err)
	}
}

var formatRefusals = []refusal{
	{"journal gzip bomb", "more than 512 KiB", func(t *testing.T) string {
		t.Helper()
		_, _, err := journal.Load(t.Context(), oneSegment{data: gzipBomb("")}, &metav1.ObjectMeta{}, 0)
		return fmt.Sprint(err)
	}},
	{"instruction gzip bomb", "more than 4 MiB", func(*testing.T) string {
		_, err := protocol.Decode([]string{base64.StdEncoding.EncodeToString(gzipBomb(`{"directory": "`))})
		return fmt.Sprint(err)
	}},
	{"instruction", "more than 4 MiB", ofInstruction(func() string { return strings.Repeat("x", 8<<20) })},
	{"compressed instruction", "has room for 655360", ofInstruction(func() string {
		noise := make([]byte, 1<<20)
		_, _ = rand.Read(noise) // it never fails
		return base64.StdEncoding.EncodeToString(noise)
	})},
	{"manifest", "a ManifestWork holds 500000", func(*testing.T) string {
		run := &tektonv1.TaskRun{Spec: tektonv1.TaskRunSpec{TaskSpec: &tektonv1.TaskSpec{Description: strings.Repeat("x", 1500_000)}}}
		_, err := remote.Work(&children.Remote{Object: run}, config.Target{RemoteNamespace: "team"})
		return fmt.Sprint(err)
	}},
	// Neither of these is over a limit. Each opens many brackets and closes none, which a careless scan takes minutes over.
	{"annotation of open brackets", "ignoring weft.dev/parallelism", func(*testing.T) string {
		_, ignored := controls.Given{Parallelism: strings.Repeat("[,", 128<<10)}.Events()
		return fmt.Sprint(ignored)
	}},
	{"placeholders with open brackets", "unknown placeholder", func(*testing.T) string {
		_, err := protocol.Expand(strings.Repeat("{{$['a']['", 100_000)+" {{$.last}}", func(p protocol.Placeholder) (string, bool, error) {
			return "", false, fmt.Errorf("unknown placeholder %q", p)
		})
		return fmt.Sprint(err)
	}},
}
