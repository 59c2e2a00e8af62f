package status

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

// Clip limits the size of text as JSON, and replaces control characters. It cuts out the middle, since the cause of a
// nested failure is at the end.
func Clip(text string, size int) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
	if runesThatFit(slices.All(runes), size) == len(runes) {
		return string(runes)
	}
	head, tail := runesThatFit(slices.All(runes), size/2), runesThatFit(slices.Backward(runes), size/2-len("…"))
	return string(runes[:head]) + "…" + string(runes[len(runes)-tail:])
}

// runesThatFit counts the runes that fit in size bytes of JSON.
func runesThatFit(runes func(func(int, rune) bool), size int) int {
	count := 0
	for _, r := range runes {
		encoded, _ := json.Marshal(string(r))
		size -= len(encoded) - len(`""`)
		if size < 0 {
			break
		}
		count++
	}
	return count
}
