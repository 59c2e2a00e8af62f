package datastep

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"weft.dev/weft/internal/agent/data"
)

// maxPlainResult leaves room, in a termination message of 4096 bytes, for what Tekton adds.
const maxPlainResult = 3800

// Stdout keeps a step's standard output for a result, up to that result's limit.
type Stdout struct {
	result      string
	isLarge     bool
	kept        bytes.Buffer
	size, limit int
}

// NewStdout returns the Stdout for one of a task's results.
func NewStdout(in data.Instruction, result string) *Stdout {
	if slices.ContainsFunc(in.LargeResults, func(large data.Result) bool { return large.Name == result }) {
		return &Stdout{result: result, isLarge: true, limit: in.MaxValueBytes}
	}
	return &Stdout{result: result, limit: maxPlainResult}
}

func (s *Stdout) Write(text []byte) (int, error) {
	s.size += len(text)
	if s.size <= s.limit {
		s.kept.Write(text)
	}
	return len(text), nil
}

// WriteStdout writes the result, once the step has ended.
func (p Pod) WriteStdout(s *Stdout) error {
	switch {
	case s.size > s.limit && s.isLarge:
		return tooLarge(s.result, int64(s.size), s.limit)
	case s.size > s.limit:
		return fmt.Errorf("result %q has %d bytes, over Tekton's limit; name it in the task's largeResults", s.result, s.size)
	case !utf8.Valid(s.kept.Bytes()):
		return fmt.Errorf("result %q is not UTF-8 text; pass binary data in outputs", s.result)
	default:
		return p.writeResult(s.result, strings.TrimSuffix(s.kept.String(), "\n"))
	}
}
