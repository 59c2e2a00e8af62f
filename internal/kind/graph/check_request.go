package graph

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"golang.org/x/net/http/httpguts"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (c *checker) checkRequest(t *task, s site) {
	if len(t.Params)+len(t.Workspaces) > 0 || t.passesData() {
		s.report("a request takes no params, workspaces, %s; write the references in its own fields", dataFieldNames)
	}
	// Tekton fills these in, and cannot see into the step's encoded arguments.
	for _, r := range slices.Concat(expr.ReferencesIn(treeOf(t.HTTP)), expr.ReferencesIn(treeOf(t.Resource))) {
		if r.Part(0) == "context" && (r.Part(1) == "taskRun" || r.Part(1) == "task" && r.Part(2) == "name") {
			s.report("%s has no value in a request; use $(context.pipelineRun.name), namespace or uid", r.Source)
		}
	}
	if t.HTTP != nil {
		c.checkHTTP(t, s.at("http"))
		return
	}
	if t.Cache != nil {
		s.at("cache").report("a hit would leave the cluster as it is; remove cache")
	}
	c.checkResource(t.Resource, s.at("resource"))
}

func (c *checker) checkHTTP(t *task, s site) {
	request := t.HTTP
	c.checkText(s.at("url"), request.URL)
	ofServer := expr.References(urlParts.FindStringSubmatch(request.URL)[1])
	if err := checkHTTPURL(request.URL); err != nil && len(ofServer) == 0 {
		s.at("url").report("%v", err)
	}
	s.at("method").oneOf(request.Method, http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions)
	// A step's output could otherwise choose who gets the Secret. A service's address is not a step's.
	fromStep := slices.ContainsFunc(ofServer, func(r expr.Reference) bool {
		if r.Part(0) == "item" {
			return strings.Contains(treeOf(t.ForEach).JSON()+treeOf(t.Matrix).JSON(), "tasks.")
		}
		return r.Part(0) == "tasks" && c.byName[r.Part(1)] != nil && !c.byName[r.Part(1)].Service
	})
	for i, header := range request.Headers {
		at := s.at("headers[%d]", i)
		if !httpguts.ValidHeaderFieldName(header.Name) {
			at.at("name").report("%q is not a header's name; write one such as Authorization", header.Name)
		}
		c.checkReferences(at, treeOf(header))
		switch key := header.SecretKeyRef; {
		case key == nil:
		case key.Name == "" || key.Key == "":
			at.at("secretKeyRef").report("set name and key")
		case fromStep:
			at.at("secretKeyRef").report("a task's result would choose the server that gets this Secret; write the URL's host out, or take it from a param")
		}
	}
	if request.Body != nil {
		c.checkDataTree(s.at("body"), treeOf(request.Body))
	}
	object := cel.MapType(cel.StringType, cel.DynType)
	program := c.checkCEL(s.at("succeedWhen"), request.SucceedWhen, cel.BoolType, map[string]*cel.Type{
		"response": object, "response.status": cel.IntType, "response.body": cel.StringType, "response.headers": cel.MapType(cel.StringType, cel.StringType),
	})
	for i := 0; program != nil && i < len(program.Uses); i++ {
		if use := program.Uses[i]; use.Part(0) == "response" {
			s.at("succeedWhen").oneOf(use.Part(1), "status", "body", "headers")
			if name := use.Part(2); use.Part(1) == "headers" && name != strings.ToLower(name) {
				s.at("succeedWhen").report("a header's name is in lower case here; write %q", strings.ToLower(name))
			}
		}
	}
}

func (c *checker) checkResource(resource *v1alpha1.ResourceTask, s site) {
	actions := []string{string(v1alpha1.ResourceCreate), string(v1alpha1.ResourceApply), string(v1alpha1.ResourcePatch), string(v1alpha1.ResourceDelete), string(v1alpha1.ResourceWait)}
	if resource.Action == "" {
		s.at("action").report("missing; use one of: %s", strings.Join(actions, ", "))
	}
	if resource.Action == "get" {
		s.at("action").report("Argo's get is wait here")
	} else {
		s.at("action").oneOf(string(resource.Action), actions...)
	}
	c.checkManifest(resource, s.at("manifest"))
	if resource.JSONPatch != nil {
		patch := treeOf(resource.JSONPatch)
		c.checkDataTree(s.at("jsonPatch"), patch)
		if resource.Action != v1alpha1.ResourcePatch || patch.Kind != plan.List {
			s.at("jsonPatch").report("write a list of operations, with the action patch")
		}
	}
	object := map[string]*cel.Type{"object": cel.MapType(cel.StringType, cel.DynType)}
	c.checkCEL(s.at("succeedWhen"), resource.SucceedWhen, cel.BoolType, object)
	c.checkCEL(s.at("failWhen"), resource.FailWhen, cel.BoolType, object)
	switch {
	case resource.Action == v1alpha1.ResourceDelete && (resource.SucceedWhen+resource.FailWhen != "" || len(resource.Results) > 0):
		s.report("a delete ends once the object is gone; remove succeedWhen, failWhen and results")
	case resource.FailWhen != "" && resource.SucceedWhen == "":
		s.at("failWhen").report("has no effect unless the task waits; set succeedWhen")
	}
	s.unique("results", resourceResults(resource))
	for i, result := range resource.Results {
		at := s.at("results[%d]", i)
		checkAddedResult(at.at("name"), result.Name)
		if result.Name == data.NameResult {
			at.at("name").report("every resource task has the result %q already; remove it", result.Name)
		}
		if c.checkCEL(at.at("cel"), result.CEL, cel.DynType, object); result.CEL == "" {
			at.at("cel").report("missing; write an expression, such as object.status.phase")
		}
	}
}

func (c *checker) checkManifest(resource *v1alpha1.ResourceTask, s site) {
	manifest := treeOf(resource.Manifest)
	if manifest.Kind != plan.Map {
		s.report("write the object itself, as a mapping; text is not read as YAML, so remove any | before it")
		return
	}
	c.checkDataTree(s, manifest)
	// A step's output could otherwise choose what the ServiceAccount's rights are used on.
	for _, field := range []string{"apiVersion", "kind"} {
		if text := manifest.Fields[field].Text; text == "" || strings.Contains(text, "$(") {
			s.at("%s", field).report("write it out, with no reference")
		}
	}
	metadata := manifest.Fields["metadata"].Fields
	_, named := metadata["name"]
	if _, generated := metadata["generateName"]; !named && (!generated || resource.Action != v1alpha1.ResourceCreate) {
		s.at("metadata.name").report("missing; name the object, or for create give a generateName")
	}
}

// checkDataTree checks the references and the expressions in a manifest or a body.
func (c *checker) checkDataTree(s site, tree plan.Value) {
	if source, computed := tree.Fields[celKey]; computed {
		if len(tree.Fields) > 1 || source.Kind != plan.String || source.Text == "" {
			s.report("write {%s: EXPRESSION} with no other key, and the expression as text", celKey)
		}
		c.checkCEL(s.at(celKey), source.Text, cel.DynType, nil)
		return
	}
	c.checkText(s, tree.Text)
	for i, item := range tree.Items {
		entry := s
		entry.field += "[" + plan.Int(int64(i)).Text + "]"
		c.checkDataTree(entry, item)
	}
	for _, key := range slices.Sorted(maps.Keys(tree.Fields)) {
		c.checkDataTree(s.at("%s", key), tree.Fields[key])
	}
}
