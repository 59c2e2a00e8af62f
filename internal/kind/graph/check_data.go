package graph

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const dataFieldNames = "inputs, outputs, largeResults and stdout"

func (c *checker) checkArtifactStore(root site) {
	at := root.at("artifactStore")
	c.checkText(at, c.ArtifactStore)
	if _, err := artifactstore.ParseURL(c.ArtifactStore); err != nil && c.ArtifactStore != "" && len(expr.References(c.ArtifactStore)) == 0 {
		at.report("%v", err)
	}
}

// checkData checks what needs no Task's spec.
func (c *checker) checkData(t *task, s site) {
	switch {
	case !t.passesData():
		return
	case !t.makesTaskRun():
		s.report("only a Task takes %s; set them on the tasks inside, and pass an output on as a param or a result", dataFieldNames)
	case t.TaskRef != nil && t.TaskRef.Resolver != "":
		s.at("taskRef.resolver").report("%s add steps to a Task, which Weft cannot do to one that a resolver fetches; store it in this namespace and name it, or embed it", dataFieldNames)
	}
	for i, input := range t.Inputs {
		c.checkInput(input, s.at("inputs[%d]", i))
		isInTheWay := func(earlier v1alpha1.Input) bool {
			return earlier.Value != nil && earlier.Workspace == input.Workspace && strings.HasPrefix(path.Clean(input.Path)+"/", path.Clean(earlier.Path)+"/")
		}
		if at := slices.IndexFunc(t.Inputs[:i], isInTheWay); at >= 0 {
			s.at("inputs[%d].path", i).report("inputs[%d] writes the file %q; choose another path", at, t.Inputs[at].Path)
		}
	}
	s.unique("outputs", namesOf(t.Outputs, func(output v1alpha1.Output) string { return output.Name }))
	for i, output := range t.Outputs {
		c.checkOutput(t, output, s.at("outputs[%d]", i))
	}
	s.unique("stdout", namesOf(t.Stdout, func(stdout v1alpha1.StdoutResult) string { return stdout.Name }))
	for i, stdout := range t.Stdout {
		checkAddedResult(s.at("stdout[%d].name", i), stdout.Name)
		if slices.Contains(t.addedResults()[:len(t.Outputs)], stdout.Name) {
			s.at("stdout[%d].name", i).report("an output is named %q too; rename one", stdout.Name)
		}
	}
}

func checkAddedResult(s site, name string) {
	if name != "" && !resultName.MatchString(name) {
		s.report("%q is not a result name; use letters, digits, '-', '_' and '.'", name)
	} else if name == data.ErrorResult {
		s.report("Weft needs the name %q; choose another", name)
	}
}

func (c *checker) checkInput(input v1alpha1.Input, s site) {
	c.checkPlace(s, input.Workspace, input.Path)
	switch valid := s.checkExactlyOne(map[string]bool{"from": input.From != nil, "value": input.Value != nil, "url": input.URL != ""}); {
	case !valid:
	case input.Value != nil:
		c.checkText(s.at("value"), *input.Value)
		if err := checkFilePath(input.Path); err != nil {
			s.report("%v", err)
		}
	case input.From != nil:
		c.checkText(s.at("from"), *input.From)
		if strings.Contains(*input.From, ")/") {
			s.at("from").report("a part of an output cannot be taken; take it whole, or give the producer an output for that part")
		}
		if _, err := appendArchives(nil, data.Input{}, plan.Text(*input.From)); err != nil && len(expr.References(*input.From)) == 0 {
			s.at("from").report("%v", err)
		}
	default:
		c.checkURL(s.at("url"), input.URL, true)
	}
}

func (c *checker) checkOutput(t *task, output v1alpha1.Output, s site) {
	checkAddedResult(s.at("name"), output.Name)
	c.checkPlace(s, output.Workspace, output.Path)
	s.at("when").oneOf(string(output.When), string(v1alpha1.OutputOnSuccess), string(v1alpha1.OutputAlways))
	switch at := s.at("url"); {
	case output.URL == "":
	case output.Split:
		at.report("is set together with split; keep one, or write two outputs")
	case t.Cache != nil:
		at.report("a cache hit would not write it, and another run may have replaced it; remove cache, or publish in a task of its own")
	default:
		c.checkURL(at, output.URL, false)
	}
}

func (c *checker) checkPlace(s site, workspace, path string) {
	if workspace == "" {
		s.at("workspace").report("missing; name one of the Task's workspaces")
	}
	c.checkText(s.at("path"), path)
	if err := checkPath(path); err != nil {
		s.at("path").report("%v", err)
	} else if strings.ContainsAny(path, "*?") && len(expr.References(path)) == 0 {
		s.at("path").report("%q looks like a glob; name one file or folder", path)
	}
}

func checkPath(text string) error {
	if text != "" && (!filepath.IsLocal(text) || strings.ContainsAny(text, "\x00\n")) || strings.HasPrefix(text, "$(workspaces.") {
		return fmt.Errorf("%.200q is not a path inside the workspace; write a relative one, such as out/report.xml", text)
	}
	return nil
}

func checkFilePath(text string) error {
	if _, name := path.Split(text); name == "" || name == "." {
		return errors.New("path: a value needs the name of its file; write one, such as list.json")
	}
	return nil
}

// urlStart matches a scheme and a bucket or host that are written out. A step's output could otherwise choose where the
// namespace's credentials are used.
var urlStart = regexp.MustCompile(`^(s3|minio|gs|https?)://[-_.A-Za-z0-9]+(:[0-9]+)?/`)

func (c *checker) checkURL(s site, url string, isInput bool) {
	c.checkText(s, url)
	switch {
	case !urlStart.MatchString(url) && isInput:
		s.report("got %.200q; start it with s3://BUCKET/, gs://BUCKET/ or https://HOST/, written out", url)
	case !urlStart.MatchString(url) || !isInput && !protocol.IsRemote(url):
		s.report("got %.200q; start it with s3://BUCKET/ or gs://BUCKET/, written out", url)
	case len(expr.References(url)) == 0:
		if err := checkURLPath(url, url); err != nil {
			s.report("%v", err)
		}
	}
}

// checkURLPath keeps the values in a URL from leading out of the folder that was written, or from naming all of it.
func checkURLPath(url, written string) error {
	rest := strings.TrimPrefix(url, urlStart.FindString(url))
	if !protocol.IsRemote(url) {
		rest, _, _ = strings.Cut(rest, "?")
		rest = strings.NewReplacer("%2e", ".", "%2E", ".").Replace(rest)
	}
	if strings.HasSuffix(written, "/") {
		rest = strings.TrimSuffix(rest, "/")
	}
	if !fs.ValidPath(rest) || rest == "." || strings.Contains(rest, "\n") || protocol.IsRemote(url) && strings.Contains(rest, "?") {
		return fmt.Errorf(`%.200q needs a path with no empty, "." or ".." part; a bucket's endpoint goes in the storage Secret`, url)
	}
	return nil
}

// checkDataAgainst checks the task against the spec of its Task.
func (t *task) checkDataAgainst(taskDef *taskDefinition, s site) {
	if !t.passesData() {
		return
	}
	declared := namesOf(taskDef.spec.Workspaces, func(w tektonv1.WorkspaceDeclaration) string { return w.Name })
	for i, name := range t.dataWorkspaces() {
		at := s.at("inputs[%d].workspace", i)
		if i >= len(t.Inputs) {
			at = s.at("outputs[%d].workspace", i-len(t.Inputs))
		}
		if usesUndeclared := taskDef.name == "" && (taskDef.mentionsWorkspace(name) || t.bindsWorkspace(name)); name != "" && !slices.Contains(declared, name) && !usesUndeclared {
			at.report("the Task has no workspace %q; %s", name, strict.Suggest(name, declared))
		}
	}
	for i, input := range t.Inputs {
		if sidecar, found := agentstep.SidecarUsing(taskDef.spec, input.Workspace); found {
			s.at("inputs[%d].workspace", i).report("sidecar %q uses workspace %q, and would start before the input is there; "+
				"put the input in another workspace, or start that program from a step", sidecar, input.Workspace)
		}
	}
	for _, problem := range t.writtenData().Check(taskDef.spec) {
		if problem.Field == "" {
			s.report("%s", problem.Message)
		} else {
			s.at("%s", problem.Field).report("%s", problem.Message)
		}
	}
}

// checkRemoteData refuses what needs the link, which reaches only this cluster's pods.
func (t *task) checkRemoteData(s site) {
	const why = "comes back over pods/exec, which does not reach another cluster; pass a file, in outputs"
	if len(t.LargeResults) > 0 {
		s.at("largeResults").report("a large result %s", why)
	}
	if at := slices.IndexFunc(t.Outputs, func(output v1alpha1.Output) bool { return output.Split }); at >= 0 {
		s.at("outputs[%d].split", at).report("its list %s without split", why)
	}
}

// checkComputedData keeps a computed graph's files to the store and to emptyDirs. With a value, a URL or a bound
// workspace, a step could read or write what only the allowed Tasks may.
func checkComputedData(t v1alpha1.GraphTask, s site) {
	check := func(at site, entry plan.Value, allowed ...string) {
		checkAllowedFields(at, entry, allowed)
		if name := entry.Fields["workspace"].Text; (&task{GraphTask: &t}).bindsWorkspace(name) {
			at.at("workspace").report("a computed graph may not pass files through workspace %q, which it binds; remove the binding", name)
		}
	}
	for i, input := range t.Inputs {
		check(s.at("inputs[%d]", i), treeOf(input), "workspace", "path", "from")
	}
	for i, output := range t.Outputs {
		check(s.at("outputs[%d]", i), treeOf(output), "name", "workspace", "path", "optional", "when", "split")
	}
}
