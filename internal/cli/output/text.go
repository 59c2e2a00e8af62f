package cli

import (
	"fmt"
	"strings"
)

// some names the first few of a list.
func some[T any](items []T, name func(T) string) string {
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

// counted is empty for none.
func counted(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d %s", n, what)
}

// led is empty for an empty text.
func led(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

// phrases joins those that are not empty.
func phrases(separator string, parts ...string) string {
	var said []string
	for _, part := range parts {
		if part != "" {
			said = append(said, part)
		}
	}
	return strings.Join(said, separator)
}
