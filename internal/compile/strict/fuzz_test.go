package strict_test

import (
	"regexp"
	"testing"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/strict"
)

// bareTag is the ! of "! 0", which the YAML library's nodes do not record.
var bareTag = regexp.MustCompile(`!([^!\w]|$)`)

// A document that both take means to Weft what it means to kubectl.
func FuzzToJSON(f *testing.F) {
	f.Add("tasks:\n- &a {name: a, when: [no, 010, 1e3, ~]}\n- <<: *a\n  script: |\n    one\n     two\n")
	f.Add("a: >-\n  b\n\n  c\nd: 'it''s' # note\ne: \"\\t\"\nf: !!str 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		document := &yamlv3.Node{}
		if !utf8.ValidString(text) || bareTag.MatchString(text) || yamlv3.Unmarshal([]byte(text), document) != nil {
			return
		}
		data, err := strict.ToJSON(document, 1<<16)
		if err != nil {
			return
		}
		if want, err := yaml.YAMLToJSONStrict([]byte(text)); err == nil && string(want) != string(data) {
			t.Errorf("%q gives %s, and in kubectl %s", text, data, want)
		}
	})
}
