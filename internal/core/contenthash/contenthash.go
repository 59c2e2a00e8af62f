// Package contenthash hashes a spec, for use as its version.
package contenthash

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// Of returns twelve hex digits that depend on a value's JSON, but not on its spacing or the order of its keys.
// Versions are stored and compared, so a change here would start a run of every onChange trigger.
func Of[T any](value T) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var content any
	if err := decoder.Decode(&content); err != nil {
		return "", err
	}
	if data, err = json.Marshal(content); err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:6]), nil
}
