package surface

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "weft.dev/weft/"

// sourcePackage is one of Weft's packages with its types checked, and without its tests.
type sourcePackage struct {
	*types.Package
	*types.Info
	// folder is its place in the module.
	folder string
	files  []*ast.File
}

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles, Imports        []string
}

func goList(t *testing.T, args ...string) (packages []listedPackage) {
	t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), "go", slices.Concat([]string{"list", "-json=ImportPath,Dir,Export,GoFiles,Imports"}, args)...)
	command.Dir, command.Stderr = root, &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &complaints)
	}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		packages = append(packages, listedPackage{})
		must(t, decoder.Decode(&packages[len(packages)-1]))
	}
	return packages
}

// moduleImporter has Weft's packages from their source, and all others from the build cache.
type moduleImporter struct {
	own    map[string]*types.Package
	others types.Importer
}

func (i moduleImporter) Import(path string) (*types.Package, error) {
	if own := i.own[path]; own != nil {
		return own, nil
	}
	return i.others.Import(path)
}

func loadModule(t *testing.T) (packages []*sourcePackage) {
	t.Helper()
	foreign := func(path string) bool { return !strings.HasPrefix(path, modulePrefix) }
	// With -deps, a package comes after all that it imports.
	own := slices.DeleteFunc(goList(t, "-deps", "./cmd/...", "./pkg/..."), func(p listedPackage) bool { return foreign(p.ImportPath) })
	var imports []string
	for _, listed := range own {
		imports = append(imports, slices.DeleteFunc(listed.Imports, func(path string) bool { return !foreign(path) })...)
	}
	exports := map[string]string{}
	for _, listed := range goList(t, append([]string{"-export"}, slices.Compact(slices.Sorted(slices.Values(imports)))...)...) {
		exports[listed.ImportPath] = listed.Export
	}

	positions := token.NewFileSet()
	known := moduleImporter{
		own:    map[string]*types.Package{},
		others: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }),
	}
	for _, listed := range own {
		p := &sourcePackage{folder: strings.TrimPrefix(listed.ImportPath, modulePrefix), Info: &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		}}
		for _, name := range listed.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
			must(t, err)
			p.files = append(p.files, file)
		}
		var err error
		p.Package, err = (&types.Config{Importer: known}).Check(listed.ImportPath, positions, p.files, p.Info)
		must(t, err)
		known.own[listed.ImportPath], packages = p.Package, append(packages, p)
	}
	return packages
}
