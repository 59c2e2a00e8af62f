package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/internal/kind/kfptekton/sequencer"
)

// finished is a pipeline whose tasks have ended. Its first read gives firstError.
type finished struct{ firstError error }

func (f *finished) Read(context.Context, []string) (sequencer.Pipeline, error) {
	err := f.firstError
	f.firstError = nil
	return sequencer.Pipeline{Tasks: map[string]sequencer.Task{
		"good": {State: sequencer.TaskSucceeded, Results: map[string]string{"out": "a,b"}},
		"bad":  {State: sequencer.TaskFailed},
	}}, err
}

func TestCommand(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{Resource: "pipelineruns"}, "run", errors.New("no role"))
	for name, c := range map[string]struct {
		// args has '|' between the arguments.
		args       string
		firstError error
		// With no status, the command is given no --statusPath.
		status, printed string
		fails           bool
	}{
		"a match":                  {args: "--taskList|bad,good", status: "Completed", printed: "good succeeded"},
		"a comma in a condition":   {args: "-c|results_good_out == 'a,b'|--condition|results_good_out != 'a'", status: "Completed"},
		"no match":                 {args: "--taskList|bad|--errorPolicy|failOnError", status: "Skipped"},
		"errorOnNoMatch":           {args: "--taskList|bad|--skippingPolicy|errorOnNoMatch", status: "Skipped", fails: true},
		"an unknown task":          {args: "--taskList|typo|--skippingPolicy|errorOnNoMatch", status: "Failed", printed: `no task "typo"`},
		"a malformed condition":    {args: "-c|results_good|--errorPolicy|failOnError", status: "Failed", printed: "an operator", fails: true},
		"an unknown policy":        {args: "--taskList|good|--errorPolicy|fail", status: "Failed", printed: "not a policy", fails: true},
		"no rights":                {args: "--taskList|good", firstError: forbidden, status: "Failed", printed: "let the service account"},
		"an outage":                {args: "--taskList|good", firstError: apierrors.NewServiceUnavailable("restarting"), status: "Completed", printed: "trying again"},
		"no file, a match":         {args: "--taskList|good"},
		"no file, no match":        {args: "--taskList|bad|--skippingPolicy|skipOnNoMatch", fails: true},
		"no file, an unknown task": {args: "--taskList|typo", fails: true},
		"no PipelineRun":           {args: "--taskList|good|--prName=", printed: "give both", fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "outputs", "status")
			args := strings.Split("--namespace|team|--prName|run|"+c.args, "|")
			if c.status != "" {
				args = append(args, "--statusPath", path)
			}
			var printed strings.Builder
			command := newCommand(func(string, string) (reader, error) { return &finished{c.firstError}, nil })
			command.SetArgs(args)
			command.SetOut(&printed)
			command.SetErr(&printed)

			if err := command.Execute(); (err != nil) != c.fails {
				t.Errorf("got error %v, want one: %t", err, c.fails)
			}
			if status, err := os.ReadFile(path); string(status) != c.status {
				t.Errorf("the file holds %q (%v), want %q", status, err, c.status)
			}
			if !strings.Contains(printed.String(), c.printed) {
				t.Errorf("printed %q, want %q in it", printed.String(), c.printed)
			}
		})
	}
}
