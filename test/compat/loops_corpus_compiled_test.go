package compat

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

type objectItem[Value comparable] struct{ A, B Value }

var (
	letterItems = []string{"a", "b", "c"}
	objectItems = []objectItem[int]{{1, 2}, {10, 20}}
)

const twentyToThirty = "[20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30]"

func numbersFrom(first, last int) []int {
	var numbers []int
	for number := first; number <= last; number++ {
		numbers = append(numbers, number)
	}
	return numbers
}

// compiledModels say what each file of loops/compiled implies. A _noninlined twin is held to the same model.
var compiledModels = map[string]func(*tracedRun){
	"any_sequencer": func(r *tracedRun) {
		r.task("sleepcomponent")
		shorter, longer, side := r.task("sleepcomponent-2"), r.task("sleepcomponent-3"), r.flips("flip-coin")
		sequencer := r.task("any-test")
		sequencer.expect("status", sequencer.result(), "Completed")
		r.task("sleepcomponent-4")
		endedBefore := func(other tracedTask) string {
			return strconv.FormatBool(sequencer.TaskRun.Status.CompletionTime.Before(other.TaskRun.Status.CompletionTime))
		}
		sequencer.expect("ending before the shorter sleep", endedBefore(shorter), strconv.FormatBool(side == "heads"))
		sequencer.expect("ending before the longer sleep", endedBefore(longer), "true")
	},
	"any_sequencer_looped": func(r *tracedRun) {
		race := func(r *tracedRun, level string) {
			r.echoes("print-"+level+"0", "print-"+level+"0")
			r.echoes("print-"+level+"1", "print-"+level+"1")
			r.gives("any-seq-"+level, "Completed")
		}
		race(r, "0")
		iterates(r.loop("*-loop-2"), letterItems, func(r *tracedRun, _ string) { race(r, "1") })
	},
	"big_data_passing": func(r *tracedRun) {
		for _, writer := range []string{"repeat-line", "split-text-lines", "write-numbers", "sum-numbers"} {
			r.task(writer)
		}
		var numbers strings.Builder
		for number := range 100_000 {
			fmt.Fprintln(&numbers, number)
		}
		r.prints("print-text-2", "one\nthree\nfive\nseven\nnine")
		r.prints("print-text-3", "two\nfour\nsix\neight\nten")
		// A busy container runtime loses the end of so long a log. The sum shows that no number is missing.
		long := r.task("print-text-4")
		text := long.log()
		long.expect("log", text, numbers.String()[:min(max(len(text), 1), numbers.Len())])
		r.prints("print-text-5", 99_999*100_000/2)
		r.prints("print-params", "The result number is:", r.task("gen-params").result())
		iterates(r.loop("*-loop-2"), []int{1, 2}, func(r *tracedRun, _ int) {
			iterates(r.loop("*-loop-4"), []int{1, 2}, func(r *tracedRun, _ int) { r.prints("print-text", strings.Repeat("Hello\n", 5000)) })
		})
	},
	"break_task_pipeline": breaksAt(2),
	"tekton_loop_dsl":     breaksAt(1),

	// These three count down from 42, which is deeper than the default limit. The first has no end at all.
	"cond_recur": func(r *tracedRun) {
		r.gives("condition-cel", true)
		countsDown(r, "*-recur-2", "recur", 42, func(r *tracedRun, n int) {
			r.gives("condition-cel-2", n)
			r.prints("print-iter", "Iter:", n, "> /tekton/results/stdout")
		})
	},
	"long_recursive_group_name": func(r *tracedRun) { countsDown(r, "*-long-1", "function-*", 42, echoesCount) },
	"recur_cond":                func(r *tracedRun) { countsDown(r, "*-recur-1", "recur", 42, echoesCount) },

	// These four paste a result that ends in a newline into CEL, where it does not compile.
	"condition_custom_task": func(r *tracedRun) {
		side := r.flips("flip-coin")
		r.failedTask("condition-cel", "SyntaxError").received("'" + side + "\n' == 'heads'")
	},
	"tekton_custom_task": func(r *tracedRun) {
		first, second := r.flips("flip-coin"), r.flips("flip-coin-2")
		r.failedTask("condition-cel", "SyntaxError").received("'" + first + "\n' == '" + second + "\n'")
	},
	"loop_with_conditional_dependency": func(r *tracedRun) {
		r.echoes("print-0", "print-0")
		r.failedTask("condition-cel", "SyntaxError").received("print-0\n == \"print-0\"")
	},
	"multi_nested_loop_condi": func(r *tracedRun) {
		r.echoes("print-0", "print-0")
		iterates(r.loop("*-loop-2"), letterItems, func(r *tracedRun, _ string) {
			r.failedTask("condition-cel", "SyntaxError").received("\"print-0\n\" == \"print-0\"")
		})
	},

	"conditions_and_loops": func(r *tracedRun) {
		var drawn [3]int
		r.ns.Check(json.Unmarshal([]byte(r.task("produce-numbers").log()), &drawn))
		iterates(r.loop("*-loop-1"), drawn[:], func(r *tracedRun, n int) {
			r.prints("add-numbers", n+10)
			r.prints("print-number", n+10)
			if r.holds("condition-2", n+10 > 20) {
				r.prints("notify-success", "SUCCESS!")
			}
			if r.holds("condition-3", n+10 <= 20) {
				r.prints("notify-failure", "FAILED!")
			}
		})
	},
	"custom_task_recur_with_cond": func(r *tracedRun) {
		r.gives("condition-cel", 0)
		r.gives("condition-cel-2", true)
		countsUp(r, "*-recur-2", "recur", 0, 5, 3, func(r *tracedRun, n int) { r.echoes("print", "Iter:", n) })
	},
	"last_idx": func(r *tracedRun) {
		iterates(r.loop("*-loop-4"), []string{"1", "2"}, func(r *tracedRun, n string) { r.prints("print", "it no", n+":", n) })
		r.prints("print-2", "last it: no 2: 2")
	},
	"long_pipeline_name": func(r *tracedRun) {
		iterates(r.loop("*-loop-1"), letterItems, func(r *tracedRun, letter string) { r.prints("print", letter) })
	},
	"loop_empty": func(r *tracedRun) { iterates(r.loop("*-loop-2"), numbersFrom(0, 5), func(*tracedRun, int) {}) },
	"loop_in_recursion": func(r *tracedRun) {
		side := r.flips("flip-coin")
		flipsWhileHeads(r, "*-component-1", "flip-component", "condition-2", side, func(r *tracedRun) {
			iterates(r.loop("*-loop-4"), objectItems, func(r *tracedRun, item objectItem[int]) {
				r.prints("my-in-coop1", "op1", item.A, 10)
				r.prints("my-in-coop2", "op2", item.B)
				iterates(r.loop("*-loop-6"), []int{100, 200, 300}, func(r *tracedRun, n int) { r.prints("my-inner-inner-coop", "op1", item.A, n, 10) })
			})
		})
		r.prints("print-2", "cool, it is over.", side)
	},
	"loop_over_lightweight_output": func(r *tracedRun) {
		r.echoes("produce-list", "[1, 2, 3]")
		iterates(r.loop("*-loop-1"), []int{1, 2, 3}, func(r *tracedRun, n int) { r.prints("consume-data", n) })
	},
	"loop_static":                  staticLoop(1),
	"loop_static_with_parallelism": staticLoop(5),
	"loop_with_enumerate_basic": func(r *tracedRun) {
		r.echoes("produce-list", "[1, 2, 3]")
		iterates(r.loop("*-loop-2"), []int{1, 2, 3}, func(r *tracedRun, n int) { r.prints("consume-data", n, n) })
	},
	"loop_with_numeric": nestedRanges(1, 2),
	"loop_with_step":    nestedRanges(1, 4),
	"loop_with_params_in_json": func(r *tracedRun) {
		const message = "My name is " // Both names are empty.
		type greeting struct{ Message string }
		r.gives("produce-message", message)
		r.gives("produce-message-2", message)
		iterates(r.loop("*-loop-2"), []string{message, message}, func(r *tracedRun, _ string) { r.prints("consume", message) })
		for loop, tasks := range map[string][2]string{"*-loop-4": {"consume-2", "consume-3"}, "*-loop-6": {"consume-4", "consume-5"}} {
			iterates(r.loop(loop), []greeting{{message}, {message}}, func(r *tracedRun, _ greeting) {
				r.prints(tasks[0], "")
				r.prints(tasks[1], message)
			})
		}
	},
	"nested_cel_outputs": func(r *tracedRun) {
		r.task("cel-run-bash-script")
		iterates(r.loop("*-loop-2"), storedVariables, func(r *tracedRun, _ int) {
			iterates(r.loop("*-loop-4"), storedVariables, func(r *tracedRun, _ int) { r.prints("my-in-coop1", "op1 1 10") })
		})
	},
	"nested_loop_counter_param": func(r *tracedRun) {
		r.echoes("print-0", "Hello!") // This is the range's upper bound.
		r.refusedLoop("*-loop-2", "PipelineLoopValidationFailed")
	},
	"nested_loop_global_param": func(r *tracedRun) {
		iterates(r.loop("*-loop-1"), letterItems, func(r *tracedRun, _ string) {
			iterates(r.loop("*-loop-2"), letterItems, func(r *tracedRun, _ string) { r.echoes("print-0", `print ["a", "b", "c"]`) })
		})
		iterates(r.loop("*-loop-3"), letterItems, func(r *tracedRun, _ string) {
			iterates(r.loop("*-loop-4"), letterItems, func(r *tracedRun, _ string) { r.echoes("print-1", "print") })
		})
	},
	"nested_loop_param": func(r *tracedRun) {
		iterates(r.loop("*-loop-4"), letterItems, func(r *tracedRun, outer string) {
			iterates(r.loop("*-loop-7"), []string{"[A", "B", "C]"}, func(r *tracedRun, middle string) {
				iterates(r.loop("*-loop-11"), []string{"1", "2", "3"}, func(r *tracedRun, inner string) { r.echoes("print", "print", outer, middle, inner) })
			})
		})
	},
	"nested_loop_with_underscore": func(r *tracedRun) {
		r.echoes("print-0", "Hello!")
		iterates(r.loop("*-loop-1"), []int{1, 2, 3}, func(r *tracedRun, _ int) {
			iterates(r.loop("*-loop-2"), letterItems, func(r *tracedRun, _ string) {
				r.echoes("print-1", "print Hello!")
				r.task("artifact-fetcher-?").received("Hello!\n")
			})
		})
	},
	"nested_recur_custom_task": func(r *tracedRun) {
		bounds := []int{3, 1, 4, 9, 2}
		r.gives("condition-cel", 0)
		r.gives("condition-cel-2", true)
		countsUp(r, "*-a-2", "recur-a", 0, len(bounds), 8, func(r *tracedRun, a int) {
			r.gives("condition-cel-3", 0)
			r.gives("condition-cel-4", bounds[a])
			r.gives("condition-cel-5", true)
			countsUp(r, "*-b-4", "recur-b", 0, bounds[a], 6, printsCounts(a))
		})
	},
	"nested_recur_params": func(r *tracedRun) {
		r.gives("condition-cel", 0)
		r.gives("condition-cel-2", true)
		countsUp(r, "*-a-2", "recur-a", 0, 4, 7, func(r *tracedRun, a int) {
			r.gives("condition-cel-3", 0)
			r.gives("condition-cel-4", true)
			countsUp(r, "*-b-4", "recur-b", 0, 3, 5, printsCounts(a))
		})
	},
	"nested_recur_runafter": flipsWhileTails(func(r *tracedRun, side string) bool {
		r.prints("print-2", side)
		flipsWhileHeads(r, "*-b-2", "flip-component-b", "condition-3", side, func(*tracedRun) {})
		return r.holds("condition-4", side == "tails")
	}),
	"opsgroups": func(r *tracedRun) {
		// The steps print nothing, since their argument becomes the shell's $0.
		r.calls("*-component-1", func(r *tracedRun) { r.task("echo1-task1").received("message 1").printed() })
		r.calls("*-component-2", func(r *tracedRun) { r.task("echo2-task1").received("message 2").printed() })
	},
	"parallelfor_item_argument_resolving": func(r *tracedRun) {
		type entry struct{ AAA, BBB string }
		texts, numbers, entries := `["a", "z"]`, "[1234567890, 987654321]", `[{"aaa": "aaa1", "bbb": "bbb1"}, {"aaa": "aaa2", "bbb": "bbb2"}]`
		r.gives("produce-str", "Hello")
		r.gives("*-of-strings", texts)
		r.gives("*-of-ints", numbers)
		r.gives("*-of-dicts", entries)
		iterates(r.loop("*-loop-1"), []string{"a", "z"}, func(r *tracedRun, text string) {
			r.prints("consume", texts)
			r.prints("consume-2", text)
			r.prints("consume-3", "Hello")
		})
		iterates(r.loop("*-loop-2"), []int{1234567890, 987654321}, func(r *tracedRun, n int) {
			r.prints("consume-4", numbers)
			r.prints("consume-5", n)
		})
		iterates(r.loop("*-loop-3"), []entry{{"aaa1", "bbb1"}, {"aaa2", "bbb2"}}, func(r *tracedRun, item entry) {
			r.prints("consume-6", entries)
			r.prints("consume-7", item.AAA)
		})
	},
	"param_same_prefix": func(r *tracedRun) {
		for range 3 {
			r.task("foo-0?")
			task := r.failedTask("foo-1?", "StepFailed")
			task.expect("exit code", fmt.Sprint(task.TaskRun.Status.Steps[0].Terminated.ExitCode), "127") // There is no command "...".
		}
	},
	"recur_nested":          flipsWhileTails(nestedFlips),
	"recur_nested_separate": flipsWhileTails(nestedFlips),
	"recursion_while": func(r *tracedRun) {
		side := r.flips("flip-coin")
		flipsWhileHeads(r, "*-component-1", "flip-component", "condition-2", side, func(*tracedRun) {})
		r.prints("print-2", "cool, it is over.", side)
	},
	"separator_from_param": func(r *tracedRun) {
		iterates(r.loop("*-loop-3"), letterItems, func(r *tracedRun, _ string) { r.echoes("print", "print") })
	},
	"separator_from_task": func(r *tracedRun) {
		// The separator loses its newline, and the last item keeps its own.
		r.echoes("text", "a,b,c")
		r.echoes("separator", ",")
		iterates(r.loop("*-loop-3"), []string{"a", "b", "c\n"}, func(r *tracedRun, _ string) { r.echoes("print", "print") })
	},
	"withitem_multi_nested": func(r *tracedRun) {
		iterates(r.loop("*-loop-2"), objectItems, func(r *tracedRun, item objectItem[int]) {
			r.prints("my-in-coop1", "op1", item.A)
			r.prints("my-in-coop2", "op2", item.B)
			iterates(r.loop("*-loop-3"), []int{100, 200}, func(r *tracedRun, n int) {
				r.prints("my-inner-inner-coop", "op11", item.A, n)
				iterates(r.loop("*-loop-5"), []int{4, 5}, func(r *tracedRun, n int) {
					r.prints("my-inner-inner-coop-2", "op11", item.B, n)
					iterates(r.loop("*-loop-6"), []int{1, 2}, func(r *tracedRun, n int) { r.prints("my-inner-inner-coop-3", "op11", item.B, n) })
				})
			})
		})
	},
	"withitem_nested": func(r *tracedRun) {
		r.prints("my-out-cop", 10)
		iterates(r.loop("*-loop-2"), []int{1, 2}, func(r *tracedRun, outer int) {
			r.prints("my-in-coop1", "op1", outer, 10)
			r.prints("my-in-coop2", "op2", outer)
			iterates(r.loop("*-loop-4"), []int{100, 200, 300}, func(r *tracedRun, inner int) { r.prints("my-inner-inner-coop", "op11", outer, inner, 10) })
		})
	},
	"withparam_global": withParam(twentyToThirty, []int{3, 5, 7, 9}, func(n int) string { return fmt.Sprint("item: ", n) }),
	"withparam_output": withParam(twentyToThirty, numbersFrom(20, 30), func(n int) string { return fmt.Sprint("item: ", n) }),
	"withparam_global_dict": withParam(twentyToThirty, []objectItem[string]{{"1", "2"}, {"10", "20"}},
		func(item objectItem[string]) string { return "item.a: " + item.A + " , item.b: " + item.B }),
	"withparam_output_dict": withParam(`[{"a": 1, "b": 2}, {"a": 10, "b": 20}]`, objectItems,
		func(item objectItem[int]) string { return fmt.Sprint("item.a: ", item.A) }),
}

func breaksAt(last int) func(*tracedRun) {
	return func(r *tracedRun) {
		iterates(r.loop("*-for-loop-?"), []int{1, 2}, func(r *tracedRun, n int) {
			if !r.holds("condition-cel", n == last) {
				r.prints("my-in-coop1", "op1", n, 10)
				return
			}
			r.task("pipelineloop-break-operation")
			r.endsLoop, r.mayBeCancelled = true, true
			// The break races with this task. Weft deletes it if Tekton's cancel misses its pod.
			if len(r.unclaimed) == 0 {
				r.t.Logf("%s/my-in-coop1 is gone", r.path)
				return
			}
			if task := r.claim("my-in-coop1").received(n, 10); task.State.Succeeded() {
				task.printed("op1", n, 10)
			} else {
				task.expect("reason", task.State.Reason, "TaskRunCancelled")
			}
		})
	}
}

func staticLoop(parallelism int) func(*tracedRun) {
	return func(r *tracedRun) {
		r.prints("*-out-op", 10)
		iterates(r.loop("*-loop-2").atOnce(parallelism), []int{1, 2, 3}, func(r *tracedRun, n int) {
			r.prints("*-op1", "op1", n, 10)
			r.prints("*-op2", "op2", n)
		})
	}
}

func nestedRanges(outer ...int) func(*tracedRun) {
	return func(r *tracedRun) {
		iterates(r.loop("*-loop-2"), outer, func(r *tracedRun, n int) {
			r.prints("my-in-coop1", "op1", n, 10)
			iterates(r.loop("*-loop-4"), []int{1, 2}, func(r *tracedRun, n int) { r.prints("my-in-coop1-2", "op1", n, 10) })
		})
	}
}

func withParam[Item comparable](output string, items []Item, text func(Item) string) func(*tracedRun) {
	return func(r *tracedRun) {
		r.gives("my-out-cop0", output)
		r.prints("my-out-cop2", "no output global op2, outp:", output)
		iterates(r.loop("*-loop-1"), items, func(r *tracedRun, item Item) { r.prints("my-in-cop1", "no output global op1,", text(item)) })
	}
}

// In the recursive models, the task call enters a function, and its task again calls it once more.

func countsDown(r *tracedRun, call, again string, from int, body func(*tracedRun, int)) {
	r.calls(call, func(r *tracedRun) {
		body(r, from-1)
		countsDown(r, again, again, from-1, body)
	})
}

func echoesCount(r *tracedRun, n int) {
	r.gives("condition-cel", n)
	r.echoes("print-iter", "Iter:", n)
}

// countsUp is a function whose CEL task number adder adds one, and whose next compares the sum with until.
func countsUp(r *tracedRun, call, again string, n, until, adder int, body func(*tracedRun, int)) {
	r.calls(call, func(r *tracedRun) {
		body(r, n)
		r.gives(fmt.Sprint("condition-cel-", adder), n+1)
		if r.holds(fmt.Sprint("condition-cel-", adder+1), n+1 < until) {
			countsUp(r, again, again, n+1, until, adder, body)
		}
	})
}

func printsCounts(a int) func(*tracedRun, int) {
	return func(r *tracedRun, b int) { r.prints("print", fmt.Sprintf("Iter A: %d, B: %d", a, b)) }
}

func flipsWhileHeads(r *tracedRun, call, again, condition, side string, onHeads func(*tracedRun)) {
	r.calls(call, func(r *tracedRun) {
		if r.holds(condition, side == "heads") {
			r.prints("print", side)
			onHeads(r)
			flipsWhileHeads(r, again, again, condition, r.flips("flip-coin-2"), onHeads)
		}
	})
}

// flipsWhileTails is a pipeline whose function flips again, and recurses, for as long as its body says so.
func flipsWhileTails(body func(r *tracedRun, side string) bool) func(*tracedRun) {
	var function func(r *tracedRun, call, side string)
	function = func(r *tracedRun, call, side string) {
		r.calls(call, func(r *tracedRun) {
			if body(r, side) {
				function(r, "flip-component", r.flips("flip-coin-3"))
			}
		})
	}
	return func(r *tracedRun) {
		side := r.flips("flip-coin")
		function(r, "*-component-1", side)
		r.prints("print-3", "cool, it is over.", side)
	}
}

func nestedFlips(r *tracedRun, side string) bool {
	if r.holds("condition-2", side == "heads") {
		flipsWhileHeads(r, "*-b-3", "flip-component-b", "condition-4", side, func(*tracedRun) {})
	} else {
		r.prints("print-2", side)
	}
	return r.holds("condition-5", side == "tails")
}
