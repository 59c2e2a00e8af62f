package expr

import (
	"regexp"
	"strings"
)

// referenceSyntax is what leadingReference reads.
const referenceSyntax = `\$\(\w+(?:\.[\w-]+|\[\d+\]|\['[^']+'\]|\["[^"]+"\])*(?:\[\*\])?\)`

// token matches a CEL comment or string literal: raw first, and triple quotes before single ones.
// The quotes of $(params['x']) do not end one.
var token = regexp.MustCompile(`//[^\n]*` +
	`|\b[rR](?:'''(?s:.*?)'''|"""(?s:.*?)"""|'[^'\n]*'|"[^"\n]*")` +
	`|'''(?s:\\.|.)*?'''|"""(?s:\\.|.)*?"""` +
	`|'(?:` + referenceSyntax + `|\\.|[^'\\\n])*'|"(?:` + referenceSyntax + `|\\.|[^"\\\n])*"`)

// extractReferences turns Tekton's 'a $(params.x) b' into ('a ' + variable + ' b'). A value then never becomes part of
// the expression, whatever quotes it contains.
func extractReferences(source string) (string, []Reference) {
	var extracted []Reference
	rewritten := token.ReplaceAllStringFunc(source, func(literal string) string {
		if strings.HasPrefix(literal, "//") || len(References(literal)) == 0 {
			return literal
		}
		unprefixed := strings.TrimLeft(literal, "rR")
		closing := unprefixed[:1]
		if triple := strings.Repeat(closing, 3); strings.HasPrefix(unprefixed, triple) {
			closing = triple
		}
		opening := literal[:len(literal)-len(unprefixed)] + closing
		return "(" + replaceReferences(literal, func(reference Reference) string {
			extracted = append(extracted, reference)
			return closing + " + " + quotedName(len(extracted)-1) + " + " + opening
		}) + ")"
	})
	return rewritten, extracted
}
