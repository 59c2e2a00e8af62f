package offline

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/kind"
)

// verdict is what validate prints as JSON.
type verdict struct {
	Valid bool `json:"valid"`
	// Documents counts every object that was read, and Specs the Weft specs in them.
	Documents int       `json:"documents"`
	Specs     int       `json:"specs"`
	Errors    []finding `json:"errors"`
	// Warnings are problems only under a condition that the files do not show.
	Warnings []finding `json:"warnings,omitempty"`
}

// Validate makes the validate command.
func Validate() *cobra.Command {
	var files []string
	var output string
	var maxNodes uint
	command := &cobra.Command{
		Use:   "validate -f FILE...",
		Short: "Check files with the controller's own compiler, with no cluster",
		Long: `Checks Weft's kinds, and the Weft specs embedded in Pipelines, PipelineRuns and
CustomRuns, and files that the KFP SDK compiled. Other kinds are passed over.
A Task or Graph that is referred to is compared with its use if it is among the
files. Locks and concurrency keys that can deadlock within one file are errors,
or warnings if that depends on what the files do not show. So are the uses of a
custom task's result that Tekton gets wrong. A value that YAML changes, such as
a bare 3.10, is an error, and so is a run that is sure to pass max-nodes.
Exits with 1 if anything is invalid.`,
		Example: "  tkn weft validate -f .tekton/\n  kustomize build . | tkn weft validate -f - -o json",
		Args:    cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, more []string) error {
			// A shell expands -f *.yaml to one flag and many arguments.
			paths := slices.Concat(files, more)
			switch {
			case len(paths) == 0:
				return errNoFiles
			case maxNodes == 0:
				return errNoNodes
			case output != "text" && output != "json":
				return fmt.Errorf("unknown output %q; use text or json", output)
			}
			v := validate(paths, command.InOrStdin(), int(maxNodes))
			if err := v.write(command.OutOrStdout(), output); err != nil || v.Valid {
				return err
			}
			return fmt.Errorf("found %s", count(len(v.Errors), "error"))
		},
	}
	addFileFlag(command, &files)
	addMaxNodesFlag(command, &maxNodes)
	addOutputFlag(command, &output, "text", "json")
	return command
}

// CheckRun returns the first error of a run that was made from a document, at its line there if it has one.
// It checks the run and not the document, since the run's params and workspaces may complete the definition.
func CheckRun(run *unstructured.Unstructured, from Document) error {
	findings := check(Document{Manifest: kind.Manifest{Object: run}, File: from.File}, newLibrary(nil))
	if len(findings) == 0 {
		// Only the file shows how a value was spelt.
		c := checker{Document: from}
		c.checkSpelling()
		if len(c.findings) > 0 {
			return firstOf(c.findings)
		}
		return nil
	}
	written := check(from, newLibrary(nil))
	if at := slices.IndexFunc(written, func(f finding) bool { return f.Message == findings[0].Message }); at >= 0 {
		findings[0] = written[at]
	}
	return firstOf(findings)
}

// CheckDefinition returns the first error of one of the documents.
func CheckDefinition(d Document, documents []Document) error {
	if findings := check(d, newLibrary(documents)); len(findings) > 0 {
		return firstOf(findings)
	}
	return nil
}

func firstOf(findings []finding) error {
	first := findings[0]
	if len(findings) > 1 {
		return fmt.Errorf("%s (and %d more, which the validate command lists)", first, len(findings)-1)
	}
	return errors.New(first.String())
}

var errNoFiles = errors.New("no files were given; name a file or a folder with -f, or use -f - for stdin")

func validate(paths []string, stdin io.Reader, maxNodes int) verdict {
	documents, unread := readNonEmpty(paths, stdin)
	v := verdict{Documents: len(documents), Errors: append([]finding{}, unread...)}
	l := newLibrary(documents)
	for _, d := range documents {
		c := runChecks(d, l)
		if len(c.findings) == 0 && (c.specs > 0 || d.isRun()) {
			c.checkSize(maxNodes)
		}
		v.Errors, v.Warnings, v.Specs = append(v.Errors, c.findings...), append(v.Warnings, c.warnings...), v.Specs+c.specs
	}
	cycles, warnings := checkLocks(documents, l, v.Errors)
	v.Errors, v.Warnings = append(v.Errors, cycles...), append(v.Warnings, warnings...)
	v.Valid = len(v.Errors) == 0
	return v
}

func (v verdict) write(w io.Writer, output string) error {
	if output == "json" {
		return writeJSON(w, v)
	}
	findings := slices.Clone(v.Errors)
	for _, warning := range v.Warnings {
		warning.Message = "warning: " + warning.Message
		findings = append(findings, warning)
	}
	if err := writeFindings(w, findings); err != nil || !v.Valid {
		return err
	}
	_, err := fmt.Fprintf(w, "ok: %s in %s\n", count(v.Specs, "Weft spec"), count(v.Documents, "document"))
	return err
}

func writeFindings(w io.Writer, findings []finding) error {
	for _, f := range findings {
		if _, err := fmt.Fprintln(w, plain.Text(f.String())); err != nil {
			return err
		}
	}
	return nil
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
