package table

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Width returns how many columns of a terminal a text takes. Emoji that are joined into one are counted apart.
func Width(text string) int {
	total := 0
	for _, r := range text {
		total += runeWidth(r)
	}
	return total
}

func runeWidth(r rune) int {
	const softHyphen = '\u00ad' // a format character that terminals do draw
	switch {
	case r < utf8.RuneSelf, r == softHyphen:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case r >= '\u1160' && r <= '\u11ff':
		return 0 // the vowel or last consonant of a decomposed Hangul syllable
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Pad adds spaces after a text until it takes at least so many columns.
func Pad(text string, columns int) string {
	return text + strings.Repeat(" ", max(0, columns-Width(text)))
}

// Truncate cuts a text that takes more than so many columns, and ends it with an ellipsis that fits in them.
func Truncate(text string, columns int) string {
	if Width(text) <= columns {
		return text
	}
	used := 0
	for i, r := range text {
		used += runeWidth(r)
		if used >= columns {
			return text[:i] + "…"
		}
	}
	return text
}
