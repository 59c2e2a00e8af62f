package protocol

import (
	"strings"
	"time"
)

// Placeholder is the inside of {{$...}}, cut into its steps whether they are written .name or ['name'].
// {{$.inputs.parameters['n']}} is {"inputs", "parameters", "n"}, and {{$}} is empty.
type Placeholder []string

// Is reports whether the placeholder has exactly these steps. "*" stands for any one.
func (p Placeholder) Is(steps ...string) bool {
	if len(p) != len(steps) {
		return false
	}
	for i, step := range steps {
		if step != "*" && step != p[i] {
			return false
		}
	}
	return true
}

// InputParameter returns the n of {{$.inputs.parameters['n']}}.
func (p Placeholder) InputParameter() (name string, ok bool) {
	if !p.Is("inputs", "parameters", "*") {
		return "", false
	}
	return p[2], true
}

// Lookup returns a placeholder's text. If known is false, the placeholder is left as it was written.
type Lookup func(Placeholder) (text string, known bool, err error)

// Expand replaces the placeholders in text in one pass, so a placeholder inside a substituted value is not expanded.
func Expand(text string, lookup Lookup) (string, error) {
	const opening = "{{$"
	var out strings.Builder
	for {
		before, inside, found := strings.Cut(text, opening)
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		// Scan only up to the next opening. Otherwise text with many unclosed placeholders would take quadratic time.
		own, _, _ := strings.Cut(inside, opening)
		if placeholder, after, ok := scan(own); ok {
			value, known, err := lookup(placeholder)
			if err != nil {
				return "", err
			}
			if known {
				out.WriteString(value)
				text = inside[len(own)-len(after):]
				continue
			}
		}
		out.WriteString(opening)
		text = inside
	}
}

// scan reads steps up to the closing braces.
func scan(text string) (p Placeholder, after string, ok bool) {
	for {
		var step string
		switch {
		case strings.HasPrefix(text, "}}"):
			return p, text[2:], true
		case strings.HasPrefix(text, "."):
			rest := strings.TrimLeftFunc(text[1:], isNameRune)
			step, text = text[1:len(text)-len(rest)], rest
			ok = step != ""
		case strings.HasPrefix(text, "['"), strings.HasPrefix(text, `["`):
			step, text, ok = strings.Cut(text[2:], text[1:2]+"]")
		default:
			ok = false
		}
		if !ok {
			return nil, "", false
		}
		p = append(p, step)
	}
}

func isNameRune(r rune) bool {
	return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// Context contains the values of the placeholders that describe the run and the task.
type Context struct {
	JobName         string    `json:"jobName,omitempty"`
	JobResourceName string    `json:"jobResourceName,omitempty"`
	JobUUID         string    `json:"jobUUID,omitempty"`
	Created         time.Time `json:"created,omitzero"`
	// Scheduled is Created when it is zero.
	Scheduled time.Time `json:"scheduled,omitzero"`
	TaskName  string    `json:"taskName,omitempty"`
	// TaskUUID, when empty in an Instruction, is the instruction's ID.
	TaskUUID string `json:"taskUUID,omitempty"`
	// Root is the artifact root: ArtifactsDir, or a URI in object storage.
	Root string `json:"root,omitempty"`
}

// Lookup expands {{$.pipeline_*}} and {{$.workspace_path}}.
func (c Context) Lookup(p Placeholder) (text string, known bool) {
	if len(p) != 1 {
		return "", false
	}
	if c.Scheduled.IsZero() {
		c.Scheduled = c.Created
	}
	text, known = map[string]string{
		"pipeline_job_name":              c.JobName,
		"pipeline_job_resource_name":     c.JobResourceName,
		"pipeline_job_uuid":              c.JobUUID,
		"pipeline_job_create_time_utc":   c.Created.UTC().Format(time.RFC3339),
		"pipeline_job_schedule_time_utc": c.Scheduled.UTC().Format(time.RFC3339),
		"pipeline_task_name":             c.TaskName,
		"pipeline_task_uuid":             c.TaskUUID,
		"pipeline_root":                  c.Root,
		"workspace_path":                 WorkspaceDir,
	}[p[0]]
	return text, known
}
