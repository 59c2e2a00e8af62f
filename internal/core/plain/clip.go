package plain

import "strings"

const ellipsis = "…"

// FirstBytes cuts a text to at most the given number of bytes, and drops a character that the cut would split.
func FirstBytes(text string, most int) string {
	return strings.ToValidUTF8(text[:min(len(text), most)], "")
}

// ClipEnd is FirstBytes with an ellipsis after a text that was cut.
func ClipEnd(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return FirstBytes(text, most) + ellipsis
}

// ClipStart is ClipEnd for a text whose end matters most, such as a node's path.
func ClipStart(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return ellipsis + LastBytes(text, most)
}

// LastBytes is FirstBytes for the end of a text.
func LastBytes(text string, most int) string {
	return strings.ToValidUTF8(text[max(0, len(text)-most):], "")
}

// Tail is an io.Writer that keeps the last Most bytes.
type Tail struct {
	Most int
	kept []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-t.Most):]
	return len(data), nil
}

func (t *Tail) String() string { return LastBytes(string(t.kept), t.Most) }
