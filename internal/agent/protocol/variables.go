package protocol

import (
	"os"
	"regexp"
	"strings"
)

// ExpandVariables applies Kubernetes' rule for a container's command, args and env: $(NAME) is the value
// of a variable, $$ is one $, and a reference to no variable stays as it is. The text between the values
// goes through rest, and a value is never read again.
func ExpandVariables(text string, variable func(name string) (string, bool), rest func(string) (string, error)) (string, error) {
	var out, pending strings.Builder
	lastClosing := strings.LastIndexByte(text, ')')
	for i := 0; i < len(text); {
		size := 1
		switch ahead := text[i:]; {
		case strings.HasPrefix(ahead, "$$"):
			i++
		case strings.HasPrefix(ahead, "$(") && i < lastClosing:
			size = strings.IndexByte(ahead, ')') + 1
			if value, defined := variable(ahead[2 : size-1]); defined {
				before, err := rest(pending.String())
				if err != nil {
					return "", err
				}
				out.WriteString(before + value)
				pending.Reset()
				i += size
				continue
			}
		}
		pending.WriteString(text[i : i+size])
		i += size
	}
	last, err := rest(pending.String())
	return out.String() + last, err
}

var serviceVariable = regexp.MustCompile(`^(\w+?)_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$`)

// IsServiceVariable reports whether a variable is one that the kubelet sets for a Service, such as REDIS_SERVICE_PORT.
func IsServiceVariable(name string) bool {
	match := serviceVariable.FindStringSubmatch(name)
	return match != nil && os.Getenv(match[1]+"_SERVICE_HOST") != ""
}
