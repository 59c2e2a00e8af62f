package surface

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	// An anchor is its heading in lower case, without these, and with hyphens for spaces.
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// readPages returns the text of the manual's pages, by path.
func readPages(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "docs/*/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are sound
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must(t, err)
			pages[path] = string(text)
		}
	}
	return pages
}

func TestEveryLinkInTheDocsHasATarget(t *testing.T) {
	pages := readPages(t)
	for path, text := range pages {
		for _, found := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			headings := heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(pages[target], ""), -1)
			hasAnchor := slices.ContainsFunc(headings, func(heading []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor
			})
			if _, err := os.Stat(target); err != nil || anchor != "" && !hasAnchor {
				t.Errorf("%s: %s leads nowhere", path, found[0])
			}
		}
	}
}

func TestEveryFieldHasAnExample(t *testing.T) {
	var examples strings.Builder
	for _, text := range readPages(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			if block[1] == "yaml" {
				examples.WriteString(block[2])
			}
		}
	}
	seen := map[reflect.Type]bool{}
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice || of.Kind() == reflect.Map {
			of = of.Elem()
		}
		if of.Kind() != reflect.Struct || of.PkgPath() != reflect.TypeFor[v1alpha1.Graph]().PkgPath() || seen[of] {
			return
		}
		seen[of] = true
		for field := range of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if slices.Contains([]string{"approver", "concurrencyKey", "onDemand"}, name) { // only Weft writes these
				continue
			}
			if name != "" && name != "-" && !regexp.MustCompile(`\b`+name+`:`).MatchString(examples.String()) {
				t.Errorf("no YAML block in the docs has %s.%s", of.Name(), name)
			}
			check(field.Type)
		}
	}
	check(reflect.TypeFor[v1alpha1.GraphSpec]())
	check(reflect.TypeFor[v1alpha1.RunConfigurationSpec]())
	check(reflect.TypeFor[v1alpha1.KFPPipelineSpec]())
	check(reflect.TypeFor[v1alpha1.ApprovalSpec]())
	check(reflect.TypeFor[v1alpha1.SemaphoreSpec]())
}
