package archive

import (
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Reference names an archive by its digest. It is the value of an output's result.
type Reference string

// The prefix tells a reference from an image's digest.
const referencePrefix = "artifact:sha256:"

var referencePattern = regexp.MustCompile(referencePrefix + `[0-9a-f]{64}`)

// ParseReference reports whether a text is one reference, and nothing else.
func ParseReference(text string) (Reference, bool) {
	return Reference(text), len(text) == len(referencePrefix)+2*sha256.Size && referencePattern.MatchString(text)
}

// FromHex is ParseReference for the digits alone.
func FromHex(digits string) (Reference, bool) { return ParseReference(referencePrefix + digits) }

// Hex returns the digest's digits.
func (r Reference) Hex() string { return strings.TrimPrefix(string(r), referencePrefix) }

// Digest reads an archive to its end, and returns its reference.
func Digest(content io.Reader) (Reference, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return Reference(fmt.Sprintf("%s%x", referencePrefix, hash.Sum(nil))), err
}

// FindInText returns every reference in a text.
func FindInText(text string) (found []Reference) {
	for _, match := range referencePattern.FindAllString(text, -1) {
		found = append(found, Reference(strings.Clone(match)))
	}
	return found
}

// FindInResults returns every reference in some results, in the order of their names.
func FindInResults(results map[string]plan.Value) []Reference {
	return FindInText(plan.MapOf(results).JSON())
}
