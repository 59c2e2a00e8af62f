package expr

import "strings"

// References lists the references in a text.
func References(text string) []Reference {
	var references []Reference
	for {
		_, reference, after, found := cutReference(text)
		if !found {
			return references
		}
		references, text = append(references, reference), after
	}
}

// Whole returns the reference that is all of a text, if there is one.
func Whole(text string) (Reference, bool) {
	if reference, ok := leadingReference(text); ok && reference.Source == text {
		return reference, true
	}
	return Reference{}, false
}

// replaceReferences returns a text with what replace makes of each reference.
func replaceReferences(text string, replace func(Reference) string) string {
	var out strings.Builder
	for rest := text; ; {
		before, reference, after, found := cutReference(rest)
		switch {
		case found:
			out.WriteString(before)
			out.WriteString(replace(reference))
			rest = after
		case len(rest) == len(text):
			return text
		default:
			out.WriteString(rest)
			return out.String()
		}
	}
}

// cutReference splits a text around its first reference.
func cutReference(text string) (before string, reference Reference, after string, found bool) {
	for start := 0; ; start += len("$(") {
		skipped := strings.Index(text[start:], "$(")
		if skipped < 0 {
			return text, Reference{}, "", false
		}
		start += skipped
		reference, found = leadingReference(text[start:])
		if found {
			return text[:start], reference, text[start+len(reference.Source):], true
		}
	}
}

// leadingReference reads "$(", a word, any selectors, perhaps "[*]", and ")".
func leadingReference(text string) (Reference, bool) {
	rest, opened := strings.CutPrefix(text, "$(")
	root, rest := cutWhile(rest, inWord)
	if !opened || root == "" {
		return Reference{}, false
	}
	const usualSteps = 4
	reference := Reference{Path: append(make([]string, 0, usualSteps), root)}
	for step, after := cutSelector(rest); step != ""; step, after = cutSelector(rest) {
		reference.Path, rest = append(reference.Path, step), after
	}
	rest, reference.Star = strings.CutPrefix(rest, "[*]")
	rest, closed := strings.CutPrefix(rest, ")")
	reference.Source = text[:len(text)-len(rest)]
	return reference, closed
}

// cutSelector reads .name, [0], ['name'] or ["name"]. The step is empty if the text begins with none.
func cutSelector(text string) (step, rest string) {
	var closer string
	switch {
	case strings.HasPrefix(text, "."):
		step, rest = cutWhile(text[1:], func(c byte) bool { return inWord(c) || c == '-' })
	case strings.HasPrefix(text, `['`), strings.HasPrefix(text, `["`):
		step, rest = cutWhile(text[2:], func(c byte) bool { return c != text[1] })
		closer = text[1:2] + "]"
	case strings.HasPrefix(text, "["):
		step, rest = cutWhile(text[1:], isDigit)
		closer = "]"
	}
	if rest, closed := strings.CutPrefix(rest, closer); closed {
		return step, rest
	}
	return "", text
}

func cutWhile(text string, matches func(byte) bool) (prefix, rest string) {
	end := 0
	for end < len(text) && matches(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func inWord(c byte) bool {
	return isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_'
}
