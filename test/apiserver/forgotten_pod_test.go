package apiserver

import "testing"

func TestPodThatTektonForgotIsStoppedThroughItsTaskRun(t *testing.T) {
	for name, test := range map[string]struct {
		how  ending
		kept int
	}{
		"Tekton knows the pod":         {cancelled, 1},
		"Tekton never stored its name": {endingOf("False", "TaskRunCancelled", `,"podName":""`), 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			controller := w.start()
			w.submit(chain)
			child := w.awaitChild("first")
			stopPod := w.startPod(child)
			w.cancel()
			w.end(w.awaitCancelOf("first"), test.how)
			w.eventually("a second look at the pod", func() bool { return controller.count("GET pods") >= 2 })
			if kept := len(w.children()); kept != test.kept {
				t.Errorf("%d TaskRuns are left, want %d", kept, test.kept)
			}
			stopPod()
			w.awaitEnd("CustomRunCancelled", "")
		})
	}
}
