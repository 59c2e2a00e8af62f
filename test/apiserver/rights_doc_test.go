package apiserver

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const repository = "../../"

func securityPage(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(repository + "docs/operate/security.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// securityTable gives the cells of the first table under a heading, without its header.
func securityTable(t *testing.T, heading string) (rows [][]string) {
	t.Helper()
	_, section, _ := strings.Cut(securityPage(t), "\n"+heading+"\n")
	_, body, found := strings.Cut(section, "---|\n")
	if !found {
		t.Fatalf("docs/operate/security.md has no table under %q", heading)
	}
	body, _, _ = strings.Cut(body, "\n\n")
	for line := range strings.Lines(strings.ReplaceAll(body, "`", "")) {
		cells := strings.Split(strings.TrimSpace(line), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		rows = append(rows, cells[1:len(cells)-1])
	}
	return rows
}

func listIn(cell string) []string {
	return strings.FieldsFunc(cell, func(r rune) bool { return r == ',' || r == ' ' })
}

// grantsOf gives each rule that a folder binds to an account, as the first cells of its row.
func grantsOf(t *testing.T, folder, account string) (rows []string) {
	t.Helper()
	objects, err := manifests(filepath.Join(folder, "*.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	// A Role and a RoleBinding have the fields of the cluster-wide kinds.
	roles := map[string]rbacv1.Role{}
	var bindings []rbacv1.RoleBinding
	for _, object := range objects {
		switch kind := object.GetKind(); kind {
		case "Role", "ClusterRole":
			var role rbacv1.Role
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role)
			roles[kind+"/"+role.Name] = role
		case "RoleBinding", "ClusterRoleBinding":
			bindings = append(bindings, rbacv1.RoleBinding{})
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &bindings[len(bindings)-1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, binding := range bindings {
		role, shipped := roles[binding.RoleRef.Kind+"/"+binding.RoleRef.Name]
		stranger := slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
			return subject.Namespace != systemNamespace || subject.Name != "weft-controller" && subject.Name != "weft-webhook"
		})
		if !shipped || stranger {
			t.Errorf("%s: %s must bind a role of its folder to Weft's own accounts", folder, binding.Name)
		}
		if !slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool { return subject.Name == account }) {
			continue
		}
		for _, rule := range role.Rules {
			resources := strings.Join(slices.Concat(rule.Resources, rule.NonResourceURLs), ", ")
			if len(rule.ResourceNames) > 0 {
				resources += " named " + strings.Join(rule.ResourceNames, ", ")
			}
			if binding.Namespace != "" {
				resources += " in " + binding.Namespace
			}
			rows = append(rows, fmt.Sprintf("%s | %s | %s | %s",
				filepath.Base(folder), cmp.Or(strings.Join(rule.APIGroups, ", "), "core"), resources, strings.Join(rule.Verbs, ", ")))
		}
	}
	return rows
}

func TestEveryRuleIsJustified(t *testing.T) {
	folders, err := filepath.Glob(repository + "config/compat/*")
	if err != nil {
		t.Fatal(err)
	}
	for heading, account := range map[string]string{"## The controller": "weft-controller", "## The webhook": "weft-webhook"} {
		var granted, documented []string
		for _, folder := range append(folders, repository+"config", repository+"config-optional") {
			granted = append(granted, grantsOf(t, folder, account)...)
		}
		for _, row := range securityTable(t, heading) {
			if row[4] != "" {
				documented = append(documented, strings.Join(row[:4], " | "))
			}
		}
		slices.Sort(granted)
		slices.Sort(documented)
		if diff := gocmp.Diff(documented, granted); diff != "" {
			t.Errorf("the rules of %s (-with a reason in docs/operate/security.md +granted):\n%s", account, diff)
		}
	}
}

func TestSecurityPageCitesRealTests(t *testing.T) {
	declaration, exists := regexp.MustCompile(`(?m)^func (Test\w+)\(`), map[string]bool{}
	for _, folder := range []string{"internal", "test"} {
		err := filepath.WalkDir(repository+folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range declaration.FindAllSubmatch(source, -1) {
				exists[string(match[1])] = true
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	page := securityPage(t)
	for name := range claims {
		if exists["TestRights/"+name] = true; !strings.Contains(page, "`TestRights/"+name+"`") {
			t.Errorf("no claim cites TestRights/%s", name)
		}
	}
	for _, cited := range regexp.MustCompile("`(Test[\\w/]+)`").FindAllStringSubmatch(page, -1) {
		if !exists[cited[1]] {
			t.Errorf("there is no %s", cited[1])
		}
	}
}
