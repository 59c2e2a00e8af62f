package remote

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// The names of the values that the agent sends back.
const (
	feedbackStatus  = "status"
	feedbackReason  = "reason"
	feedbackMessage = "message"
	feedbackUID     = "uid"
	feedbackResult  = "result-"
	// These are of the first failure in a run of Weft's.
	feedbackFailedPath, feedbackFailure = "failed-path", "failure"
)

// plainName is safe inside a JSONPath and a CEL string.
var plainName = regexp.MustCompile(`^[-A-Za-z0-9_.]+$`)

// stringResults names the results that get a feedback value of their own, which has no size limit.
func stringResults(spec *tektonv1.TaskSpec) []string {
	if spec == nil {
		return nil
	}
	var names []string
	for _, result := range spec.Results {
		if (result.Type == "" && result.Properties == nil || result.Type == tektonv1.ResultsTypeString) && plainName.MatchString(result.Name) {
			names = append(names, result.Name)
		}
	}
	return names
}

func feedbackPaths(kind string, results []string) []workv1.JsonPath {
	paths := []workv1.JsonPath{{Name: feedbackUID, Path: ".metadata.uid"}}
	for _, field := range []string{feedbackStatus, feedbackReason, feedbackMessage} {
		paths = append(paths, workv1.JsonPath{Name: field, Path: `.status.conditions[?(@.type=="Succeeded")].` + field})
	}
	if kind == children.CustomRun {
		const first = ".status.extraFields.failures[0]."
		paths = append(paths, workv1.JsonPath{Name: feedbackFailedPath, Path: first + "path"}, workv1.JsonPath{Name: feedbackFailure, Path: first + "message"})
	}
	for _, name := range results {
		paths = append(paths, workv1.JsonPath{Name: feedbackResult + name, Path: fmt.Sprintf(`.status.results[?(@.name==%q)].value`, name)})
	}
	return paths
}

// A feedback value cannot contain a list or a map, so the other results are encoded in the message of the condition
// Complete. Each text there is its length in characters, a colon and itself. An entry is three texts: a tag, a name and a
// value.
const (
	tagString, tagArray, tagObject, tagExitCode = "s", "a", "o", "x"
	// tagOOMKilled is for Tekton up to v1.9, whose reason for an OOM kill is only Failed.
	tagOOMKilled = "m"

	messageStart, messageEnd = "results=", ";"
	messageTooLarge          = "the results are too large"
	// maxMessage is under a condition's limit, past which the agent could write no status at all.
	maxMessage = 32000
)

func completeRule(fedBack []string) workv1.ConditionRule {
	text := func(value string) string { return "[string(" + value + ")].map(t, string(size(t)) + ':' + t)[0]" }
	entry := func(tag, name, value string) string { return "'1:" + tag + "' + " + text(name) + " + " + text(value) }
	each := func(field, filter, entry string) string {
		return fmt.Sprintf("(has(object.status) && has(object.status.%[1]s) ? object.status.%[1]s.filter(e, %s).map(e, %s).join('') : '')", field, filter, entry)
	}
	results := each("results", "type(e.value) != string || !(e.name in ['"+strings.Join(fedBack, "', '")+"'])",
		"type(e.value) == list ? "+entry(tagArray, "e.name", "e.value.map(v, "+text("v")+").join('')")+
			" : type(e.value) == map ? "+entry(tagObject, "e.name", "e.value.map(k, "+text("k")+" + "+text("e.value[k]")+").join('')")+
			" : "+entry(tagString, "e.name", "e.value"))
	const (
		failed    = "has(e.terminated) && e.terminated.exitCode != 0 && !(has(e.terminationReason) && e.terminationReason == 'Continued')"
		oomKilled = failed + " && has(e.terminated.reason) && e.terminated.reason == 'OOMKilled'"
		oomEntry  = "'1:" + tagOOMKilled + "0:0:'"
	)
	failures := each("steps", failed, entry(tagExitCode, "''", "e.terminated.exitCode")) + " + " + each("steps", oomKilled, oomEntry) + " + " + each("sidecars", oomKilled, oomEntry)
	return workv1.ConditionRule{
		Condition: workv1.ManifestComplete,
		Type:      workv1.CelConditionExpressionsType,
		CelExpressions: []string{
			"has(object.status) && has(object.status.conditions) && object.status.conditions.exists(c, c.type == 'Succeeded' && c.status != 'Unknown')",
		},
		MessageExpression: fmt.Sprintf("[%s + %s].map(m, size(m) > %d ? '%s' : '%s' + m + '%s')[0]", results, failures, maxMessage, messageTooLarge, messageStart, messageEnd),
	}
}

var errGarbled = errors.New("they arrived garbled")

// readMessage adds what completeRule wrote to an outcome.
func readMessage(message string, outcome *plan.Outcome) error {
	if message == messageTooLarge {
		return fmt.Errorf("together they take more than %d characters; pass large data through shared storage", maxMessage)
	}
	body, started := strings.CutPrefix(message, messageStart)
	body, ended := strings.CutSuffix(body, messageEnd)
	if !started || !ended {
		return fmt.Errorf("the cluster's agent says: %.300s", message)
	}
	entries, err := texts(body, 3)
	for ; err == nil && len(entries) > 0; entries = entries[3:] {
		switch tag, name, value := entries[0], entries[1], entries[2]; tag {
		case tagExitCode:
			if outcome.ExitCode == 0 {
				outcome.ExitCode, err = strconv.Atoi(value)
			}
		case tagOOMKilled:
			if outcome.Reason == plan.ReasonFailed {
				outcome.Reason = plan.ReasonOOMKilled
			}
		default:
			outcome.Results[name], err = readValue(tag, value)
		}
	}
	return err
}

func readValue(tag, text string) (plan.Value, error) {
	switch tag {
	case tagArray:
		parts, err := texts(text, 1)
		items := make([]plan.Value, len(parts))
		for i, part := range parts {
			items[i] = plan.Text(part)
		}
		return plan.ListOf(items), err
	case tagObject:
		parts, err := texts(text, 2)
		fields := map[string]plan.Value{}
		for ; len(parts) > 0; parts = parts[2:] {
			fields[parts[0]] = plan.Text(parts[1])
		}
		return plan.MapOf(fields), err
	default:
		return plan.Text(text), nil
	}
}

// texts splits a row of texts, whose number must be a multiple of group.
func texts(row string, group int) ([]string, error) {
	var all []string
	for row != "" {
		digits, rest, found := strings.Cut(row, ":")
		length, err := strconv.Atoi(digits)
		if err != nil || !found || strconv.Itoa(length) != digits {
			return nil, errGarbled
		}
		end := len(rest)
		for at := range rest {
			if length == 0 {
				end = at
				break
			}
			length--
		}
		if length != 0 {
			return nil, errGarbled
		}
		all, row = append(all, rest[:end]), rest[end:]
	}
	if len(all)%group != 0 {
		return nil, errGarbled
	}
	return all, nil
}
