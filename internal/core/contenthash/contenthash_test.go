package contenthash

import (
	"encoding/json"
	"testing"
)

func TestOf(t *testing.T) {
	// The start of: printf '{"a":1,"b":[9007199254740993]}' | sha256sum
	const stored = "41b1139fedcd"
	for _, c := range []struct {
		name, text string
		same       bool
	}{
		{"as stored", `{"a":1,"b":[9007199254740993]}`, true},
		{"reordered and spaced", `{ "b": [9007199254740993], "a": 1 }`, true},
		{"a digit beyond a float's", `{"a":1,"b":[9007199254740992]}`, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := Of(json.RawMessage(c.text)); err != nil || (got == stored) != c.same {
				t.Errorf("got %s, %v; the stored version is %s", got, err, stored)
			}
		})
	}
}
