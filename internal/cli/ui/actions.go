package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/resume"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/cli/start"
	"weft.dev/weft/internal/cli/steer"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plain"
)

// action is a button, and the form that confirms it.
type action struct {
	// Verb is a key of commands. URL names the object.
	Verb, URL       string
	Label, Question string
	// Node is the command's argument, and Rerun the value of its --rerun.
	Node, Rerun string
	Inputs      []input
	// Request stands for the attempt that an approval is for.
	Request string
}

type input struct {
	Name, Label, Value, Example string
	Options                     []string
	Required, Lines             bool
}

var (
	commands = map[string]func(*command.Env) *cobra.Command{
		"cancel": steer.Cancel, "pause": steer.Pause, "unpause": steer.Unpause, "scale": steer.Scale, "retry": steer.Retry,
		"approve": steer.Approve, "reject": steer.Reject, "trigger": start.Trigger,
	}
	paramLines = input{Name: "params", Label: "Params to change, one on each line", Example: "NAME=VALUE", Lines: true}
	comment    = input{Name: "comment", Label: "Comment"}
)

const paramInput = "param."

// resumeParams is paramLines with the names that the run takes.
func resumeParams(ctx context.Context, t runtree.Target) input {
	const longest = 300
	params := paramLines
	// If the definition cannot be read, the button's command says so.
	if names, _ := resume.ParamNames(ctx, t); len(names) > 0 {
		params.Label += ": " + plain.Clip(plain.Text(strings.Join(names, ", ")), longest)
	}
	return params
}

func actionsOf(ctx context.Context, t runtree.Target, n *runtree.Node) (actions []action) {
	add := func(applies bool, a action) {
		if a.URL = urlOf("do", t.Namespace, t.Run.Name); applies {
			actions = append(actions, a)
		}
	}
	title, isRoot, done := plain.Text(n.Title()), n.Parent == nil, t.Run.IsDone()
	if n.AwaitsApproval() && !done {
		message := plain.Text(n.Approval.Message)
		add(true, action{Verb: "approve", Label: "Approve", Question: cmp.Or(message, "Approve "+title+"?"), Node: n.FullPath, Request: n.Approval.Request, Inputs: approvalInputs(n)})
		add(true, action{Verb: "reject", Label: "Reject", Question: "Reject " + title + "? That fails it.", Node: n.FullPath, Request: n.Approval.Request, Inputs: []input{comment}})
	}
	controls, _ := runtree.ControlOf[engine.Controls](t.Run)
	// A PipelineRun runs again only as a whole.
	whole := n
	for inner := n; inner != nil; inner = inner.Parent {
		if inner.IsTask {
			whole = inner.Parent
		}
	}
	again := plain.Text(whole.Title())
	var params []input
	if done {
		params = []input{resumeParams(ctx, t)}
	}
	add(!done && whole.Parent != nil && whole.Failed(), action{Verb: "retry", Label: "Retry", Question: "Give " + again + " one more attempt?", Node: whole.FullPath})
	add(done && (isRoot || n.Failed()), action{Verb: "retry", Label: "Resume", Question: "Start a new run, which reuses what succeeded in " + t.Run.Name + "?", Inputs: params})
	add(done && whole.Parent != nil && n.Ended() && !n.Failed(), action{
		Verb: "retry", Label: "Run again", Question: "Start a new run, in which " + again + " and what depends on it run again?", Rerun: whole.FullPath, Inputs: params,
	})
	add(!done && isRoot && !controls.Paused, action{Verb: "pause", Label: "Pause", Question: "Start nothing more in " + title + "? What is running goes on."})
	add(!done && isRoot && controls.Paused, action{Verb: "unpause", Label: "Unpause", Question: "Let " + title + " go on?"})
	add(!done && !n.Ended() && n.IsGroup() && !n.TasksLoaded, action{Verb: "scale", Label: "Scale", Question: "How many tasks of " + title + " may run at once?", Node: n.FullPath, Inputs: []input{
		{Name: "parallelism", Label: "A number, 0 for no limit, or default", Required: true},
	}})
	add(!done && isRoot, action{Verb: "cancel", Label: "Cancel run", Question: "Stop " + title + "? Its finally tasks still run."})
	return actions
}

func approvalInputs(n *runtree.Node) (inputs []input) {
	for _, param := range n.Approval.Params {
		in := input{Name: paramInput + param.Name, Label: plain.Text(param.String()), Options: param.Enum, Required: param.Default == nil}
		if param.Default != nil {
			in.Value = param.Default.String()
			in.Lines = strings.Contains(in.Value, "\n")
		} else if len(param.Enum) > 0 {
			in.Options = append([]string{""}, param.Enum...)
		}
		inputs = append(inputs, in)
	}
	return append(inputs, comment)
}

// outcome is the answer to a form.
type outcome struct {
	Text   string `json:"text"`
	Failed bool   `json:"failed"`
	// URL is that of a run that was started.
	URL string `json:"url,omitempty"`
}

var started = regexp.MustCompile(`(?m)^\w+ started: (\S+)$`)

func (s *server) act(w http.ResponseWriter, r *http.Request) {
	newCommand, known := commands[r.PostFormValue("verb")]
	if !known {
		http.Error(w, "There is no such action.", http.StatusBadRequest)
		return
	}
	var out strings.Builder
	// The command goes on if the page is left, so that it does not stop half way.
	err := s.execute(context.WithoutCancel(r.Context()), s.namespace(r), &out, newCommand, argumentsOf(r))
	answer := outcome{Text: out.String(), Failed: err != nil}
	if err != nil {
		answer.Text += plain.Text(s.env.Explain(err))
	} else if run := started.FindStringSubmatch(answer.Text); run != nil {
		answer.URL = urlOf("runs", s.namespace(r), run[1])
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // the browser has gone
}

// argumentsOf turns a form into a command line, in which no value can be taken for a flag.
func argumentsOf(r *http.Request) (args []string) {
	for _, flag := range []string{"comment", "rerun", "request"} {
		if value := r.PostFormValue(flag); value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	for line := range strings.Lines(r.PostFormValue(paramLines.Name)) {
		if line = strings.TrimRight(line, "\r\n"); line != "" {
			args = append(args, "--param="+line)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.PostForm)) {
		if name, isParam := strings.CutPrefix(key, paramInput); isParam {
			args = append(args, "--param="+name+"="+r.PostFormValue(key))
		}
	}
	positional := []string{"--", r.PathValue("name"), r.PostFormValue("node"), strings.TrimSpace(r.PostFormValue("parallelism"))}
	return append(args, slices.DeleteFunc(positional, func(arg string) bool { return arg == "" })...)
}

// envIn returns the Env of a command in a namespace. With no out, what it prints is dropped.
func (s *server) envIn(namespace string, out io.Writer) *command.Env {
	out = cmp.Or(out, io.Discard)
	env := command.NewEnv(strings.NewReader(""), out, out, s.env.Now)
	env.Connection = s.env.PinnedTo(s.clientIn(namespace))
	return env
}

func (s *server) execute(ctx context.Context, namespace string, out io.Writer, newCommand func(*command.Env) *cobra.Command, args []string) error {
	cmd := newCommand(s.envIn(namespace, out))
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	return cmd.ExecuteContext(ctx)
}
