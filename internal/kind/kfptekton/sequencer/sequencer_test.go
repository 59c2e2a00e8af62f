package sequencer

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseRefuses(t *testing.T) {
	when := func(text string) Request { return Request{Conditions: []string{text}} }
	for name, c := range map[string]struct {
		request Request
		want    string
	}{
		"nothing":             {Request{TaskList: []string{" , "}}, "nothing to wait for"},
		"not a task's name":   {Request{TaskList: []string{"a,b) c"}}, `taskList: "b) c" is not a pipeline task's name`},
		"empty condition":     {when(""), "write a value, an operator and a value"},
		"no spaces":           {when("results_a_out=='x'"), "write a value, an operator and a value"},
		"two tokens":          {when("results_a_out =="), "write a value, an operator and a value"},
		"open quote":          {when("results_a_out == '"), "write a value, an operator and a value"},
		"two comparisons":     {when("results_a_x == 'a' && results_a_y == 'b'"), "write a value, an operator and a value"},
		"unknown operator":    {when("results_a_out = 1"), `"=" is not an operator`},
		"unquoted text":       {when("results_a_out == heads"), `"heads" is not a value`},
		"no name of a result": {when("results_a == 1"), `"results_a" is not a value`},
		"no result":           {when("1 == 1"), "it reads no result"},
		"two tasks":           {when("results_a_out == results_b_out"), `it reads both "a" and "b"`},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := c.request.Parse(); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}

func TestConditions(t *testing.T) {
	results := map[string]string{"side": "heads\n", "n": " 10\n", "low": "9", "csv": "a,b", "two_words": "a b", "huge": "100000000000000000000"}
	for condition, want := range map[string]Status{
		"results_flip-coin_side == 'heads'":             Completed,
		`"heads" == results_flip-coin_side`:             Completed,
		"results_flip-coin_side != 'heads'":             Skipped,
		"results_flip-coin_side < 'tails'":              Completed,
		"results_flip-coin_csv == 'a,b'":                Completed,
		"results_flip-coin_two_words == 'a b'":          Completed,
		"results_flip-coin_n > 9":                       Completed,
		"results_flip-coin_n > 10":                      Skipped,
		"results_flip-coin_n >= 10":                     Completed,
		"results_flip-coin_n < 10":                      Skipped,
		"results_flip-coin_n <= 10":                     Completed,
		"results_flip-coin_n == '010'":                  Completed,
		"-11 < results_flip-coin_n":                     Completed,
		"results_flip-coin_huge > 9":                    Completed,
		"results_flip-coin_low < results_flip-coin_n":   Completed,
		"results_flip-coin_missing != 'x'":              Skipped,
		"results_flip-coin_n != results_flip-coin_none": Skipped,
		"results_flip-coin_side != 3":                   Completed,
		"results_flip-coin_side > 3":                    Failed,
	} {
		t.Run(condition, func(t *testing.T) {
			matcher, err := Request{Conditions: []string{condition}}.Parse()
			if err != nil {
				t.Fatal(err)
			}
			got := matcher.Evaluate(Pipeline{Tasks: map[string]Task{"flip-coin": {State: TaskSucceeded, Results: results}}})
			if got.Status != want {
				t.Errorf("got %+v, want %s", got, want)
			}
		})
	}
}

func TestEvaluate(t *testing.T) {
	tasks := map[string]Task{
		"ok": {State: TaskSucceeded, Results: map[string]string{"out": "x"}}, "bad": {State: TaskFailed, Results: map[string]string{"out": "x"}},
		"off": {State: TaskSkipped}, "slow": {After: []string{"ok"}},
		"self": {}, "next": {After: []string{"self"}}, "last": {After: []string{"slow", "next"}},
	}
	for name, c := range map[string]struct {
		list       string
		conditions []string
		ended      bool
		want       Verdict
	}{
		"one success is enough":     {list: "slow, bad,ok", want: Verdict{Status: Completed, Message: "ok succeeded"}},
		"a failure does not end it": {list: "bad,slow,off", want: Verdict{Message: "waiting for any of slow"}},
		"all failed or skipped":     {list: "bad,off,bad", want: Verdict{Status: Skipped, Message: "no task matched: bad failed, off was skipped"}},
		"the PipelineRun ended":     {list: "slow", ended: true, want: Verdict{Status: Skipped, Message: "the PipelineRun ended before slow"}},
		"a failed task's results":   {conditions: []string{"results_bad_out == 'x'"}, want: Verdict{Status: Skipped, Message: "no task matched: bad failed"}},
		"a listed task must meet all of its conditions": {
			list: "ok", conditions: []string{"results_ok_out == 'x'", "results_ok_out == 'y'"},
			want: Verdict{Status: Skipped, Message: `no task matched: ok does not meet "results_ok_out == 'y'"`},
		},
		"a faulty comparison leaves the others their chance": {
			list: "slow", conditions: []string{"results_ok_out > 1"}, want: Verdict{Message: "waiting for any of slow"},
		},
		"an unknown task": {
			list: "ok,typo",
			want: Verdict{Status: Failed, Invalid: true, Message: `the pipeline has no task "typo"; use one of bad, last, next, off, ok, self, slow`},
		},
		"a task that follows the sequencer": {
			list: "slow,last",
			want: Verdict{Status: Failed, Invalid: true, Message: `task "last" cannot end before this one, "self"; watch only tasks that run before or beside it`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			matcher, err := Request{TaskList: []string{c.list}, Conditions: c.conditions}.Parse()
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, matcher.Evaluate(Pipeline{Tasks: tasks, Self: "self", Ended: c.ended})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEvaluateWaitsUntilThePipelineIsRecorded(t *testing.T) {
	if got := (Matcher{Tasks: []string{"a"}}).Evaluate(Pipeline{}); got.Status != "" {
		t.Errorf("got %+v, want no verdict", got)
	}
}
