// Package argument passes a value to a step as arguments that neither Tekton nor Kubernetes rewrites: JSON, compressed, in
// base64, and cut into parts.
package argument

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// PartBytes is the most in one argument, of which Linux allows 128 KiB.
	PartBytes = 96 << 10
	// A TaskRun contains its steps twice, in spec and in status, and etcd limits an object to 1.5 MiB.
	maxEncodedBytes = 640 << 10
	// MaxInflatedBytes bounds the agent's memory, however well a value compresses.
	MaxInflatedBytes = 4 << 20
)

var errInflated = fmt.Errorf("the command and inputs take more than %d MiB; pass large data as an artifact", MaxInflatedBytes>>20)

// Encode returns a value as arguments.
func Encode[T any](value T) ([]string, error) {
	var plain, packed bytes.Buffer
	if err := json.NewEncoder(&plain).Encode(value); err != nil {
		return nil, fmt.Errorf("encoding the step's instruction: %w", err)
	}
	if plain.Len() > MaxInflatedBytes {
		return nil, errInflated
	}
	zipper := gzip.NewWriter(&packed)
	_, _ = plain.WriteTo(zipper) // Close reports it
	if err := zipper.Close(); err != nil {
		return nil, fmt.Errorf("compressing the step's instruction: %w", err)
	}
	text := base64.StdEncoding.AppendEncode(nil, packed.Bytes())
	if len(text) > maxEncodedBytes {
		return nil, fmt.Errorf("the command and inputs take %d bytes when compressed, and a TaskRun has room for %d; "+
			"pass large data as an artifact", len(text), maxEncodedBytes)
	}
	var parts []string
	for part := range slices.Chunk(text, PartBytes) {
		parts = append(parts, string(part))
	}
	return parts, nil
}

// Decode reverses Encode.
func Decode[T any](parts []string) (T, error) {
	var value, none T
	plain, err := inflate(strings.Join(parts, ""))
	if err == nil {
		err = json.Unmarshal(plain, &value)
	}
	if err != nil {
		return none, fmt.Errorf("decoding the step's instruction: %w", err)
	}
	return value, nil
}

func inflate(encoded string) ([]byte, error) {
	unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(unzipper, MaxInflatedBytes+1))
	if len(plain) > MaxInflatedBytes {
		return nil, errInflated
	}
	return plain, err
}
