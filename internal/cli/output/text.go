package output

import (
	"fmt"
	"strings"
)

// JoinFirst names the first few items of a list, and counts the rest.
func JoinFirst[T any](items []T, name func(T) string) string {
	const most = 8
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, name(item))
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-most)
	}
	return strings.Join(names, ", ")
}

// Count returns "3 failed" and the like, or "" if n is 0.
func Count(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d %s", n, what)
}

// Prefix puts lead before a text, unless the text is empty.
func Prefix(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

// Join is strings.Join for the parts that are not empty.
func Join(separator string, parts ...string) string {
	var nonEmpty []string
	for _, part := range parts {
		if part != "" {
			nonEmpty = append(nonEmpty, part)
		}
	}
	return strings.Join(nonEmpty, separator)
}
