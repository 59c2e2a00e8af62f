package offline

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"

	"weft.dev/weft/internal/cli/preview"
	"weft.dev/weft/internal/core/plan"
)

type planOptions struct {
	files, params []string
	name, output  string
	items         int
	maxNodes      uint
}

var drawings = map[string]func(*preview.Step) string{"tree": preview.Tree, "mermaid": preview.Mermaid, "dot": preview.DOT}

// Plan makes the plan command.
func Plan() *cobra.Command {
	var o planOptions
	command := &cobra.Command{
		Use:   "plan [NAME] -f FILE...",
		Short: "Show what would run, and in what order, with no cluster",
		Long: `Shows what would run if every task succeeded. Tasks with one number can run together.
A "?" marks what only a run can tell, or what is not in the files.

It plans the one run in the files or, if there is none, the one definition. Among
several, choose with NAME or KIND/NAME. Exits with 1 if a task is sure to fail.`,
		Example: "  tkn weft plan -f graph.yaml -p date=2030-01-31\n  tkn weft plan graph/nightly -f .tekton/ -o mermaid",
		Args:    cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if err := o.takeArguments(args); err != nil {
				return err
			}
			return o.run(command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	addFileFlag(command, &o.files)
	addMaxNodesFlag(command, &o.maxNodes)
	addOutputFlag(command, &o.output, "tree", "mermaid", "dot", "json")
	command.Flags().StringArrayVarP(&o.params, "param", "p", nil, "name=value; an array is a,b or JSON, and an object k:v,k2:v2 or JSON")
	command.Flags().IntVar(&o.items, "items", 10, "how many items of each loop to show; 0 shows all")
	return command
}

// takeArguments separates NAME from the extra arguments that a shell makes of -f *.yaml.
func (o *planOptions) takeArguments(args []string) error {
	for _, arg := range args {
		switch {
		case isManifest(arg):
			o.files = append(o.files, arg)
		case o.name != "":
			return fmt.Errorf("both %q and %q were named; name one, and put -f before each folder", o.name, arg)
		default:
			o.name = arg
		}
	}
	switch {
	case len(o.files) == 0:
		return errNoFiles
	case o.output != "json" && drawings[o.output] == nil:
		return fmt.Errorf("unknown output %q; use tree, mermaid, dot or json", o.output)
	case o.maxNodes == 0:
		return errNoNodes
	case o.items < 0:
		return errors.New("--items is negative; make it 0 or more")
	}
	return nil
}

func (o *planOptions) run(stdin io.Reader, stdout, stderr io.Writer) error {
	documents, findings := readNonEmpty(o.files, stdin)
	findings = append(findings, mistyped(documents)...)
	if len(findings) > 0 {
		return printAndFail(stderr, findings)
	}
	subject, err := choose(documents, o.name)
	if err != nil {
		return err
	}
	l := newLibrary(documents)
	if findings := checkAll([]Document{subject}, l); len(findings) > 0 {
		return printAndFail(stderr, findings)
	}
	source, err := sourceOf(subject, l, o.params)
	if err != nil {
		return err
	}
	source.Settings.MaxNodes = int(o.maxNodes)

	used, answer := []Document{subject}, l.answerer(subject)
	requested := map[plan.Request]bool{}
	root := preview.Walk(source, preview.Options{Items: o.items, Answer: func(request plan.Request) []byte {
		if !requested[request] {
			requested[request] = true
			if d, ok := l.find(request, subject); ok && d.Object != subject.Object {
				used = append(used, d)
			}
		}
		return answer(request)
	}})
	root.About = subject.Object.GetKind()
	if findings := checkAll(used[1:], l); len(findings) > 0 {
		return printAndFail(stderr, findings)
	}

	if root.Fails != "" && subject.isTekton() && subject.Object.GetKind() != tekton.CustomRunControllerName {
		// The error may be only that a Graph lacks something that Tekton has.
		return fmt.Errorf("a Pipeline is planned as a Graph, and that failed for %s: %s", subject.title(), root.Fails)
	}

	if o.output == "json" {
		err = writeJSON(stdout, root)
	} else {
		_, err = io.WriteString(stdout, drawings[o.output](root))
	}
	if failing := root.Failure(); err == nil && failing != nil {
		return fmt.Errorf("%q would fail: %s", failing.Name, strings.ReplaceAll(failing.Fails, "\n", "; "))
	}
	if excess := preview.Oversize(source, answer); err == nil && excess != nil {
		return fmt.Errorf("%q would fail: %s", cmp.Or(excess.Task, root.Name), excess.Message)
	}
	return err
}

// mistyped finds the documents that would be skipped because of a typo in apiVersion or kind.
func mistyped(documents []Document) []finding {
	var all []finding
	for _, d := range documents {
		c := checker{Document: d}
		c.checkType(d.root())
		c.checkType(d.root().at("spec").at("customRef"))
		c.checkType(d.root().at("spec").at("customSpec"))
		all = append(all, c.findings...)
	}
	return all
}

func checkAll(documents []Document, l library) []finding {
	var all []finding
	for _, d := range documents {
		all = append(all, check(d, l)...)
	}
	return all
}

func printAndFail(stderr io.Writer, findings []finding) error {
	return errors.Join(writeFindings(stderr, findings), fmt.Errorf("found %s", count(len(findings), "error")))
}
