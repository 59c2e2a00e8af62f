package graph

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
)

// about describes for a preview what a task runs and how, without replacing references.
func (t *task) about() string {
	phrases := []string{t.aboutBody()}
	add := func(applies bool, format string, args ...any) {
		if applies {
			phrases = append(phrases, fmt.Sprintf(format, args...))
		}
	}
	add(t.Service, "a service")
	add(t.Retries == 1, "1 retry")
	add(t.Retries > 1, "%d retries", t.Retries)
	add(compile.Duration(t.Timeout) > 0, "timeout %s", shortDuration(compile.Duration(t.Timeout)))
	add(t.Tolerate != nil, "tolerates %s", t.Tolerate)
	add(t.StopWhen != "", "stops when %s", t.StopWhen)
	add(len(t.Inputs) == 1, "1 input")
	add(len(t.Inputs) > 1, "%d inputs", len(t.Inputs))
	add(len(t.Outputs) > 0, "outputs %s", strings.Join(t.addedResults()[:len(t.Outputs)], " "))
	add(len(t.Stdout) > 0, "stdout as %s", strings.Join(t.addedResults()[len(t.Outputs):], " "))
	add(len(t.LargeResults) > 0, "large results %s", strings.Join(t.LargeResults, " "))
	add(t.Cache != nil, "cached")
	add(t.OnError == v1alpha1.OnErrorHandled, "its failure may be handled")
	add(!ptr.Deref(t.Interruptible, true), "not interruptible")
	for _, b := range t.bounds() {
		add(b.text != "", "%s %s", b.name, b.text)
	}
	if policy := t.RetryPolicy; policy != nil && compile.Duration(policy.MaxDuration) > 0 {
		add(true, "retried for up to %s", shortDuration(policy.MaxDuration.Duration))
	}
	if cluster := t.Cluster; cluster != nil {
		add(cluster.Name != "", "on cluster %s", cluster.Name)
		add(cluster.Placement != "", "on a cluster of Placement %s", cluster.Placement)
	} else {
		add(t.loopsOverClusters(), "on each cluster")
	}
	for _, lock := range t.Locks {
		add(lock.Limit == nil, "locks %s", lock.Name)
		add(lock.Limit != nil, "locks %s (limit %d)", lock.Name, ptr.Deref(lock.Limit, 0))
	}
	if t.Repeat != nil {
		add(true, "repeats until %s", t.Repeat.Until)
	}
	if t.Parallelism != nil && *t.Parallelism > 0 {
		add(true, "%d at a time", *t.Parallelism)
	}
	return oneLine(strings.Join(phrases, ", "))
}

func (t *task) aboutBody() string {
	switch {
	case t.TaskRef != nil:
		return aboutRef(cmp.Or(string(t.TaskRef.Kind), compile.KindTask), t.TaskRef.Name, t.TaskRef.Resolver)
	case t.TaskSpec != nil:
		return "embedded " + cmp.Or(t.TaskSpec.Kind, compile.KindTask)
	case t.PipelineRef != nil:
		return aboutRef(compile.KindPipeline, t.PipelineRef.Name, t.PipelineRef.Resolver)
	case t.PipelineSpec != nil:
		return "embedded " + compile.KindPipeline
	case t.GraphRef != nil:
		return aboutRef(cmp.Or(t.GraphRef.Kind, compile.KindGraph), t.GraphRef.Name, "")
	case t.GraphSpec != nil:
		return "embedded " + compile.KindGraph
	case t.GraphFrom != nil:
		return "computed graph of Tasks " + strings.Join(t.GraphFrom.AllowTasks, " ")
	case t.Wait != nil && t.Wait.Until != "":
		return "wait until " + t.Wait.Until
	case t.Wait != nil:
		return "wait " + t.Wait.Duration
	case t.HTTP != nil:
		return httpMethod(t.HTTP) + " " + t.HTTP.URL
	case t.Resource != nil:
		metadata := treeOf(t.Resource.Manifest).Fields["metadata"].Fields
		about := fmt.Sprintf("%s %s %s", t.Resource.Action, kindOf(t.Resource), cmp.Or(metadata["name"].String(), metadata["generateName"].String()+"…"))
		if t.Resource.SucceedWhen != "" {
			about += " until " + t.Resource.SucceedWhen
		}
		return about
	case len(t.Approval.Params) > 0:
		return "approval with params " + strings.Join(t.Approval.Params.GetNames(), " ")
	default:
		return "approval"
	}
}

func aboutRef(kind, name string, resolver tektonv1.ResolverName) string {
	if resolver != "" {
		return fmt.Sprintf("%s from the %s resolver", kind, resolver)
	}
	return strings.TrimSpace(kind + " " + name)
}

// shortDuration formats 24h0m0s as 24h.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
