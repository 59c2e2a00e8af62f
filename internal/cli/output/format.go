package output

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

// Format is the value of -o. With no Name, the output is text for people.
type Format struct {
	Name    string
	choices []string
}

// AddFlag adds -o, which takes json, yaml and any more formats.
func AddFlag(cmd *cobra.Command, more ...string) *Format {
	f := &Format{choices: append([]string{"json", "yaml"}, more...)}
	cmd.Flags().VarP(f, "output", "o", "print as one of: "+strings.Join(f.choices, ", "))
	// The flag was added just now, which is all that can be wrong.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.choices, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *Format) String() string { return f.Name }

// Type implements pflag.Value.
func (f *Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(name string) error {
	if !slices.Contains(f.choices, name) {
		return fmt.Errorf("use one of: %s", strings.Join(f.choices, ", "))
	}
	f.Name = name
	return nil
}

// IsSet reports whether -o was passed.
func (f *Format) IsSet() bool { return f.Name != "" }

// encode prints a value as JSON or YAML.
func (p *Printer) encode(f *Format, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	data := escapeControls(encoded.Bytes())
	if err == nil && f.Name == "yaml" {
		data, err = yaml.JSONToYAML(data)
	}
	if err == nil {
		_, err = p.Out.Write(data)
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
