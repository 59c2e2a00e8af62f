package harness

import (
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const pollInterval = 250 * time.Millisecond

// Eventually polls until a condition is true. NotFound counts as not yet, and any other error ends the test.
func (ns *Namespace) Eventually(what string, condition func() (bool, error)) {
	ns.t.Helper()
	for deadline := time.Now().Add(ns.Timeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		switch ok, err := condition(); {
		case apierrors.IsNotFound(err):
		case err != nil:
			ns.t.Fatalf("waiting for %s: %v", what, err)
		case ok:
			return
		}
	}
	ns.t.Fatalf("waited %s for %s", ns.Timeout, what)
}

// CustomRun reads a CustomRun as it is now.
func (ns *Namespace) CustomRun(name string) *v1beta1.CustomRun {
	ns.t.Helper()
	run, err := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Get(ns.t.Context(), name, metav1.GetOptions{})
	ns.Check(err)
	return run
}

// WaitCustomRun waits for a condition on a CustomRun, and ends the test at once if the run finishes without it.
func (ns *Namespace) WaitCustomRun(name, what string, condition func(*v1beta1.CustomRun) bool) *v1beta1.CustomRun {
	ns.t.Helper()
	var run *v1beta1.CustomRun
	var met bool
	ns.Eventually(what, func() (_ bool, err error) {
		run, err = ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Get(ns.t.Context(), name, metav1.GetOptions{})
		met = err == nil && condition(run)
		return met || err == nil && run.IsDone(), err
	})
	if !met {
		ns.t.Fatalf("CustomRun %s finished while the test waited for %s: %s", name, what, StateOf(&run.Status))
	}
	return run
}

// FinishedCustomRun waits for a CustomRun to end, in any way.
func (ns *Namespace) FinishedCustomRun(name string) *v1beta1.CustomRun {
	ns.t.Helper()
	return ns.WaitCustomRun(name, "CustomRun "+name+" to finish", (*v1beta1.CustomRun).IsDone)
}

// SucceededCustomRun waits for a CustomRun to end, and ends the test unless it succeeded.
func (ns *Namespace) SucceededCustomRun(name string) *v1beta1.CustomRun {
	ns.t.Helper()
	return ns.WaitCustomRun(name, "CustomRun "+name+" to succeed", (*v1beta1.CustomRun).IsSuccessful)
}

// FinishedPipelineRun waits for a PipelineRun to end, in any way.
func (ns *Namespace) FinishedPipelineRun(name string) *tektonv1.PipelineRun {
	ns.t.Helper()
	var run *tektonv1.PipelineRun
	ns.Eventually("PipelineRun "+name+" to finish", func() (_ bool, err error) {
		run, err = ns.Tekton.TektonV1().PipelineRuns(ns.Name).Get(ns.t.Context(), name, metav1.GetOptions{})
		return err == nil && run.IsDone(), err
	})
	return run
}

// SucceededPipelineRun waits for a PipelineRun to end, and ends the test unless it succeeded.
func (ns *Namespace) SucceededPipelineRun(name string) *tektonv1.PipelineRun {
	ns.t.Helper()
	run := ns.FinishedPipelineRun(name)
	if state := StateOf(&run.Status); !state.Succeeded() {
		ns.t.Fatalf("PipelineRun %s did not succeed: %s", name, state)
	}
	return run
}

// WaitChild waits for a run to create an attempt, counted from 0, of the node at a path.
func (ns *Namespace) WaitChild(run, path string, attempt int) Child {
	ns.t.Helper()
	var found Child
	ns.WaitCustomRun(run, "a child at "+path, func(*v1beta1.CustomRun) bool {
		for _, child := range ns.Children(run)[path] {
			if child.Attempt == attempt {
				found = child
				return true
			}
		}
		return false
	})
	return found
}
