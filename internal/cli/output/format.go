package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// format is the value of -o. The zero format is for people.
type format struct {
	name    string
	choices []string
}

// outputFlag adds -o, which takes json, yaml and any more formats.
func outputFlag(command *cobra.Command, more ...string) *format {
	f := &format{choices: append([]string{"json", "yaml"}, more...)}
	command.Flags().VarP(f, "output", "o", "print as one of: "+strings.Join(f.choices, ", "))
	// The flag was added just now, which is all that can be wrong.
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.choices, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *format) String() string { return f.name }

// Type implements pflag.Value.
func (f *format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *format) Set(name string) error {
	if !slices.Contains(f.choices, name) {
		return fmt.Errorf("use one of: %s", strings.Join(f.choices, ", "))
	}
	f.name = name
	return nil
}

// given reports whether -o was passed.
func (f *format) given() bool { return f.name != "" }

// encode prints a value as JSON or YAML.
func (p *printer) encode(f *format, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	data := escapeControls(encoded.Bytes())
	if err == nil && f.name == "yaml" {
		data, err = yaml.JSONToYAML(data)
	}
	if err == nil {
		_, err = p.out.Write(data)
	}
	return err
}

// escapeControls escapes the control characters that JSON allows bare, which a terminal acts on and YAML refuses.
func escapeControls(data []byte) []byte {
	escaped := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r >= unicode.MaxASCII && (unicode.IsControl(r) || r == 0xfffe || r == 0xffff) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped
}
