// Package plain makes text safe to print and to store. It escapes the control characters in a run's names, messages and
// results, so that they cannot act on a terminal, and it cuts long text.
package plain

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text returns s as one line with no escape or control character.
// White space that moves the cursor becomes one space, and anything else that
// a terminal would act on is spelled out as in Go, so that nothing is hidden.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, affectsTerminal) {
		return s
	}
	var out strings.Builder
	for i, part := range strings.FieldsFunc(s, movesCursor) {
		if i > 0 {
			out.WriteByte(' ')
		}
		spellOut(&out, part)
	}
	return out.String()
}

func spellOut(out *strings.Builder, s string) {
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if affectsTerminal(r) || (r == utf8.RuneError && size == 1) {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
}

func movesCursor(r rune) bool {
	return strings.ContainsRune("\t\n\v\f\r\u0085\u2028\u2029", r)
}

// affectsTerminal includes the direction marks, because they reorder the rest of the line.
func affectsTerminal(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clip cuts a text to at most the given number of characters, the last of them an ellipsis.
func Clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	runes := []rune(text)
	if len(runes) <= most {
		return text
	}
	return string(runes[:most-1]) + "…"
}
