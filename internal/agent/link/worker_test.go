package link

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"weft.dev/weft/internal/agent/data"
)

func FuzzReport(f *testing.F) {
	var valid bytes.Buffer
	if err := (Report{Boot: "boot", Number: 1, Result: &data.CallResult{Results: map[string]string{"a": "b"}}}).Write(&valid); err != nil {
		f.Fatal(err)
	}
	f.Add(valid.Bytes())
	f.Add([]byte{version, byte(report), 0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{version, byte(report), 0, 0, 0, 2, '{', '}'})
	f.Fuzz(func(t *testing.T, sent []byte) {
		got, err := ReadReport(bytes.NewReader(sent), 100)
		known := errors.Is(err, ErrProtocol) || errors.Is(err, ErrAbsent) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !known || err == nil && (got.Boot == "" || got.Number < 0) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
