package offline

import (
	"regexp"
	"strconv"
	"strings"
)

var linePrefix = regexp.MustCompile(`(?s)^(?:yaml: )?(?:unmarshal errors:\s*)?(?:line (\d+): )?(.*)`)

// splitLine takes apart an error of the YAML library, which gives its line only as text.
func splitLine(text string) (int, string) {
	parts := linePrefix.FindStringSubmatch(text)
	line, _ := strconv.Atoi(parts[1])
	return line, parts[2]
}

// commonMistakes are the usual causes of a syntax error that the library's message does not name.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`[:-]\x{a0}|^ *\x{a0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile(`^\s*//`), "remove the // comment"},
	{regexp.MustCompile(`\{\{`), "render the template first, and pass the output to -f -"},
	{regexp.MustCompile(`(?:[{\[,]|[{,].*:) *\$\([^)]*\[`), "inside {…} or […], put a reference that has brackets in quotes"},
	{regexp.MustCompile(`[{\[][^"']*\?`), "inside {…} or […], put text that has a ? in quotes"},
}

// syntaxRemedy looks around the line, since the library often names the one before or after the error.
func syntaxRemedy(data []byte, line int) string {
	lines := strings.Split(string(data), "\n")
	for _, near := range []int{line, line + 1, line - 1, line - 2} {
		for _, mistake := range commonMistakes {
			if near >= 1 && near <= len(lines) && mistake.pattern.MatchString(lines[near-1]) {
				return mistake.remedy + " (line " + strconv.Itoa(near) + ")"
			}
		}
	}
	return "check the indentation, quotes and brackets around this line"
}
