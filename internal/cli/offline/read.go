// Package offline contains validate and plan, which need no cluster, and the file reader that start and convert also use.
package offline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/compile/yamlpath"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/all"
)

// maxDocumentBytes is the most that an API server takes in one request.
const maxDocumentBytes = 3 << 20

// descriptors is asked for each document, so it is sorted once.
var descriptors = all.Kinds.Descriptors()

// Read returns the objects in files, in folders at any depth, and in stdin for "-". A List yields its items, and a PipelineRun
// is followed by the definitions in its annotation. A file in a kind's own format, such as the KFP SDK's, yields a definition.
func Read(paths []string, stdin io.Reader) ([]Document, error) {
	documents, findings := read(paths, stdin)
	return documents, joined(findings)
}

// ReadValue returns, as JSON, the one document of a file that need not contain a Kubernetes object.
func ReadValue(file string) (data []byte, err error) {
	r := &reader{seen: map[string]bool{}}
	r.handle = func(in input, node *yaml.Node, value any) {
		if data != nil {
			r.report(in, yamlpath.Line(node, ""), "this is a second document; keep one")
		}
		data = toJSON(value)
		for _, m := range yamlpath.Misread(node, value) {
			r.findings = append(r.findings, finding{File: file, Line: m.Line, Field: m.Field, Message: m.Message})
		}
	}
	r.file(input{file: file})
	if data == nil && len(r.findings) == 0 {
		r.report(input{file: file}, 0, "is empty; check the path")
	}
	return data, joined(r.findings)
}

func joined(findings []finding) error {
	var errs []error
	for _, f := range findings {
		errs = append(errs, errors.New(f.String()))
	}
	return errors.Join(errs...)
}

// read continues past what it cannot read, so that every error is reported at once.
func read(paths []string, stdin io.Reader) ([]Document, []finding) {
	r := &reader{seen: map[string]bool{}}
	r.handle = r.add
	for _, path := range paths {
		if path == "-" {
			data, err := io.ReadAll(stdin)
			r.parse(input{file: "stdin"}, data, err)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			r.folder(path)
		} else {
			r.file(input{file: path})
		}
	}
	return r.documents, r.findings
}

// EmptyInputMessage is the error for an input that is empty, or all comments.
const EmptyInputMessage = "holds no Kubernetes object or compiled pipeline; check the path, or the command that fed it"

// readNonEmpty is read for a command that has nothing to do without a document.
func readNonEmpty(paths []string, stdin io.Reader) ([]Document, []finding) {
	documents, findings := read(paths, stdin)
	if len(documents)+len(findings) == 0 {
		findings = append(findings, finding{File: paths[0], Message: EmptyInputMessage})
	}
	return documents, findings
}

type reader struct {
	documents []Document
	findings  []finding
	seen      map[string]bool
	// handle gets each document that is not empty.
	handle func(in input, node *yaml.Node, value any)
}

type input struct {
	file string
	// inFolder is set for a file that was found in a folder, and so may contain something other than Kubernetes objects.
	inFolder bool
}

func (r *reader) report(in input, line int, format string, args ...any) {
	r.findings = append(r.findings, finding{File: in.file, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (r *reader) folder(folder string) {
	// The separator makes WalkDir enter a folder that is named through a link.
	root := folder + string(filepath.Separator)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != root && err == nil && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			r.parse(input{file: path}, nil, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && isManifest(path):
			r.file(input{file: path, inFolder: true})
		}
		return nil
	})
}

func isManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

func (r *reader) file(in input) {
	if path := filepath.Clean(in.file); !r.seen[path] {
		r.seen[path] = true
		data, err := os.ReadFile(in.file)
		r.parse(in, data, err)
	}
}

func (r *reader) parse(in input, data []byte, readErr error) {
	if readErr != nil {
		r.report(in, 0, "%v", cmp.Or(errors.Unwrap(readErr), readErr))
		return
	}
	// With no aliases, each byte is at most one node, so only aliases can use this up.
	const bytesPerNode = 4
	budget := maxDocumentBytes + bytesPerNode*len(data)
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		document := &yaml.Node{}
		switch err := decoder.Decode(document); {
		case errors.Is(err, io.EOF):
			return
		case err != nil && json.Valid(data):
			// YAML lacks the escapes that JSON writes for an emoji.
			r.decode(in, unescaped(data), data)
			return
		case err != nil:
			line, message := splitLine(err.Error())
			line = max(line, 1) // the library leaves out the first
			r.report(in, line, "%s; %s", message, syntaxRemedy(data, line))
			return
		case !strict.FitsIn(document, new(maxDocumentBytes)):
			r.report(in, document.Content[0].Line, "the document, with its aliases expanded, is over %d MiB; split it, or use forEach", maxDocumentBytes>>20)
			return
		case !strict.FitsIn(document, &budget):
			r.report(in, document.Content[0].Line, "aliases add over %d MiB to the file by here; split it, or use forEach", maxDocumentBytes>>20)
			return
		default:
			r.convert(in, document)
		}
	}
}

func (r *reader) convert(in input, document *yaml.Node) {
	root := document.Content[0]
	for _, d := range descriptors {
		if d.CLI.Files != nil {
			d.CLI.Files.Normalize(root)
		}
	}
	data, err := strict.ToJSON(document, maxDocumentBytes)
	if err == nil {
		r.decode(in, root, data)
		return
	}
	// That error has the lines of a copy, and calls a key that overrides a merged one a duplicate. Decode the original to find true duplicates.
	if repeated, ok := errors.AsType[*yaml.TypeError](root.Decode(new(any))); ok {
		for _, text := range repeated.Errors {
			line, message := splitLine(text)
			r.report(in, line, "%s; remove one, or put --- between two objects", message)
		}
		return
	}
	if data, err = yaml.Marshal(document); err == nil {
		data, err = kyaml.YAMLToJSON(data)
	}
	if err != nil {
		_, message := splitLine(err.Error())
		r.report(in, root.Line, "the document has no JSON form: %s; quote any value that holds braces", message)
		return
	}
	r.decode(in, root, data)
}

func (r *reader) decode(in input, node *yaml.Node, data []byte) {
	var value any
	if err := kjson.Unmarshal(data, &value); err != nil {
		r.report(in, yamlpath.Line(node, ""), "%v", err)
	} else if value != nil {
		r.handle(in, node, value)
	}
}

func (r *reader) add(in input, node *yaml.Node, value any) {
	fields, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	items, hasItems := fields["items"].([]any)
	switch line := yamlpath.Line(node, ""); {
	case strings.HasSuffix(object.GetKind(), "List") && hasItems:
		for i, item := range items {
			entry, _ := yamlpath.Find(node, fmt.Sprintf("items[%d]", i))
			r.add(in, entry, item)
		}
	case object.GetKind() != "" && object.GetAPIVersion() != "":
		document := Document{Manifest: kind.Manifest{Object: object, Node: node}, File: in.file, Line: line}
		if document.isTekton() || all.Kinds.Serves(document.typeMeta()) || document.typeMeta() == runConfigurationType {
			document.Misread = yamlpath.Misread(node, fields)
		}
		r.documents = append(r.documents, document)
		for _, d := range descriptors {
			if d.CLI.Bundle != nil {
				r.addFromAnnotation(document, d.CLI.Bundle.DefinitionsField)
			}
		}
	default:
		recognized := r.addConverted(in, node, fields)
		if !recognized && (!in.inFolder || looksLikeWeft(object.GetAPIVersion(), object.GetKind())) {
			r.report(in, line, "this is not a Kubernetes object; give it both apiVersion and kind")
		}
	}
}

// addConverted offers a document that is not a Kubernetes object to each kind that has a file format.
func (r *reader) addConverted(in input, node *yaml.Node, fields map[string]any) (recognized bool) {
	raw := kind.RawDocument{
		Node: node, Fields: fields, InFolder: in.inFolder,
		Report: func(line int, format string, args ...any) { r.report(in, line, format, args...) },
	}
	if last := len(r.documents) - 1; last >= 0 && r.documents[last].File == in.file {
		raw.Previous = &r.documents[last].Manifest
	}
	for _, d := range descriptors {
		if d.CLI.Files == nil {
			continue
		}
		converted, recognized := d.CLI.Files.Convert(raw)
		if converted != nil {
			r.documents = append(r.documents, Document{Manifest: *converted, File: in.file, Line: yamlpath.Line(node, "")})
		}
		if recognized {
			return true
		}
	}
	return false
}
