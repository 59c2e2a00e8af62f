package compat

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// exampleModels say what each file of loops/examples implies. A CustomRun that a file starts is the task "*".
var exampleModels = map[string]func(*tracedRun){
	"break-task-example":          breaksAt(2),
	"loop-example-basic":          betweenTwoTasks(1, printsMessage),
	"loop-example-basic_taskspec": betweenTwoTasks(1, printsMessage),
	"loop-example-basic-retry": func(r *tracedRun) {
		r.prints("first-task", "I am the first task before the loop task")
		iterates(r.loop("loop-task").retried(3), ordinalMessages("", 3), func(r *tracedRun, message string) {
			r.failedTask("echo-loop-task", "StepFailed").printed(message)
		})
	},
	"loop-example-numeric-param": func(r *tracedRun) {
		position := 0
		betweenTwoTasks(1, func(r *tracedRun, message string) {
			position++
			printsMessage(r, fmt.Sprintf("%d) %s", position, message))
		})(r)
	},
	"loop-example-with-parallelism": betweenTwoTasks(2, printsMessage),
	"loop-example-workspaces": func(r *tracedRun) {
		source, err := r.ns.Kube.CoreV1().ConfigMaps(r.ns.Name).Get(r.t.Context(), "recipe-storage", metav1.GetOptions{})
		r.ns.Check(err)
		iterates(r.loop("*"), []string{"first-recipe.txt", "second-recipe.txt", "third-recipe.txt"}, func(r *tracedRun, file string) {
			r.task("fetch-the-recipe").received("recipe.txt", file)
			r.task("print-the-recipe").received(file).printed(source.Data["recipe"])
		})
	},
	"pipelinespec-with-nested-loop":          betweenTwoTasks(1, printsInnerMessages),
	"pipelinespec-with-nested-loop-embedded": betweenTwoTasks(1, printsInnerMessages),
	"pipelinespec-with-run-arrary-value":     func(r *tracedRun) { iterates(r.loop("*"), ordinalMessages("", 3), printsMessage) }, //nolint:misspell // The file has this name.
	"pipelinespec-with-run-string-value":     func(r *tracedRun) { iterates(r.loop("*"), ordinalMessages("", 3), printsMessage) },
	"pipelinespec-with-run-condition": func(r *tracedRun) {
		iterates(r.loop("*"), []string{"A", "B", "A"}, func(r *tracedRun, letter string) {
			r.gives("task1", letter)
			if letter == "A" {
				r.prints("task-fail", "continue loop")
			} else {
				r.prints("task-ok", "job start to run...")
				r.endsLoop = true // task-fail is the last-loop-task.
			}
		})
	},
	"pipelinespec-with-run-dict-value": func(r *tracedRun) {
		iterates(r.loop("*"), []objectItem[string]{{"1", "2"}, {"2", "1"}}, func(r *tracedRun, item objectItem[string]) {
			printsMessage(r, "subvar-a: "+item.A+"\nsubvar-b: "+item.B)
		})
	},
	"pipelinespec-with-run-iterate-numeric": func(r *tracedRun) {
		iterates(r.loop("*"), numbersFrom(10, 15), func(r *tracedRun, n int) { r.prints("echo-*", n) })
	},
	"simple-exithandler": func(r *tracedRun) {
		r.prints("first-task", "I am the first task")
		handler := r.task("exithandler")
		children := r.owned[handler.UID]
		if len(children) != 1 {
			r.t.Fatalf("%s has %d children, want 1", handler.path, len(children))
		}
		(&tracedRun{trace: r.trace, path: handler.path}).walk(children[0], func(r *tracedRun) { r.prints("echo-loop-task", 11) })
	},
	"simplepipelineloop":          addsSuffix,
	"simplepipelineloop_taskspec": addsSuffix,
}

func ordinalMessages(qualifier string, count int) []string {
	var messages []string
	for _, ordinal := range []string{"first", "second", "third"}[:count] {
		messages = append(messages, "I am the "+qualifier+ordinal+" one")
	}
	return messages
}

func betweenTwoTasks(parallelism int, body func(*tracedRun, string)) func(*tracedRun) {
	return func(r *tracedRun) {
		r.prints("first-task", "I am the first task before the loop task")
		iterates(r.loop("loop-task").atOnce(parallelism), ordinalMessages("", 3), body)
		r.prints("last-task", "I am the last task after the loop task")
	}
}

func printsMessage(r *tracedRun, message string) { r.prints("echo-*", message) }

func printsInnerMessages(r *tracedRun, message string) {
	printsMessage(r, message)
	iterates(r.loop("loop-task-inner"), ordinalMessages("inner ", 2), printsMessage)
}

func addsSuffix(r *tracedRun) {
	iterates(r.loop("*"), []string{"jump", "land", "roll"}, func(r *tracedRun, word string) { r.prints("simple*", word+"ing") })
}
