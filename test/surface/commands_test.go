package surface

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/internal/kind/managedjob/kubectl"
)

// The lines of cobra's help.
var (
	commandLine = regexp.MustCompile(`^  ([a-z][\w-]*) +[A-Z]`)
	flagLine    = regexp.MustCompile(`^  (?:-(\w), |    )--([\w-]+)(?: (\w+))?  `)
	choices     = regexp.MustCompile(`one of: ([a-z, ]*[a-z])`)
)

func (n names) addCommands(t *testing.T) {
	t.Helper()
	n.addCommand(t, []string{"tkn-weft"}, func(args []string, out io.Writer) int {
		return cli.Main(t.Context(), args, strings.NewReader(""), out, out)
	})
	n.addCommand(t, []string{"kubectl-managedjob"}, func(args []string, out io.Writer) int {
		return kubectl.Main(t.Context(), args, out, out)
	})
}

// addCommand reads a command's help, and then that of each command beneath it.
func (n names) addCommand(t *testing.T, words []string, run func(args []string, out io.Writer) int) {
	t.Helper()
	var help strings.Builder
	command := strings.Join(words, " ")
	if code := run(slices.Concat(words[1:], []string{"--help"}), &help); code != 0 {
		t.Fatalf("%s --help: %s", command, &help)
	}
	n.add("cli %s", command)
	_, usage, _ := strings.Cut(help.String(), "Usage:\n")
	for section := range strings.SplitSeq("Usage:\n"+usage, "\n\n") {
		title, body, _ := strings.Cut(section, ":\n")
		for line := range strings.Lines(body) {
			switch sub := commandLine.FindStringSubmatch(line); {
			case strings.HasSuffix(title, "Flags"):
				n.addFlag(command, line)
			case title == "Aliases":
				for alias := range strings.SplitSeq(strings.TrimSpace(line), ", ") {
					n.add("cli %s, also called %s", command, alias)
				}
			case sub != nil && title != "Usage" && title != "Examples" && sub[1] != "help" && sub[1] != "completion":
				n.addCommand(t, slices.Concat(words, sub[1:]), run)
			}
		}
	}
}

func (n names) addFlag(command, line string) {
	found := flagLine.FindStringSubmatch(line)
	if found == nil || found[2] == "help" {
		return
	}
	short, long, valueType := found[1], found[2], cmp.Or(found[3], "bool")
	n.add("cli %s --%s %s", command, long, valueType)
	if short != "" {
		n.add("cli %s -%s is --%s", command, short, long)
	}
	if listed := choices.FindStringSubmatch(line); listed != nil {
		for choice := range strings.SplitSeq(listed[1], ", ") {
			n.add("cli %s --%s may be %s", command, long, choice)
		}
	}
}
