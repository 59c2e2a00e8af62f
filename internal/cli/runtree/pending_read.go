package runtree

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// MaxTaskRunsRead limits the TaskRuns that are read, without --all, to learn why their pods are pending. It is more than the rows of a tree.
const MaxTaskRunsRead = 100

// LoadUnlistedWaits finds the pending pods at and beneath n that a status had no room to list, and reads the causes of at most `most`.
// It makes no request unless a status is full. If the user may not read TaskRuns, the nodes stay as they are.
func (r *Reader) LoadUnlistedWaits(ctx context.Context, n *Node, most int) error {
	var unknown []*Node
	for part := range n.All {
		if leaf := part.Body(); leaf.Run.omitsWaits && leaf.Running && !leaf.IsTask && leaf.LastAttempt().Kind == children.TaskRun && leaf.Wait.Message == "" {
			unknown = append(unknown, leaf)
		}
	}
	if len(unknown) > most {
		reasons, err := r.taskRunReasons(ctx, n.Run)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		for _, leaf := range unknown {
			if reason, exists := reasons[leaf.LastAttempt().Child]; exists {
				leaf.Wait = v1alpha1.NodeWait{}
				if slices.Contains(pendingReasons, reason) {
					leaf.Wait.Reason = v1alpha1.WaitPodPending
				}
			}
		}
		if err == nil {
			unknown = Filter(unknown, func(leaf *Node) bool { return leaf.Wait.Reason == v1alpha1.WaitPodPending })
		}
		shown := shownLeaves(n)
		unknown = slices.Concat(Filter(unknown, func(leaf *Node) bool { return shown[leaf] }), Filter(unknown, func(leaf *Node) bool { return !shown[leaf] }))
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentReads)
	for _, leaf := range unknown[:min(len(unknown), most)] {
		group.Go(func() error {
			run, err := r.Tekton.TektonV1().TaskRuns(r.Namespace).Get(ctx, leaf.LastAttempt().Child, metav1.GetOptions{})
			if err == nil {
				leaf.Wait = podWait(run.Status.GetCondition(apis.ConditionSucceeded))
			} else if !cluster.IsAbsent(err) && !apierrors.IsForbidden(err) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// shownLeaves has the bodies of the nodes that the fullest tree would show.
func shownLeaves(n *Node) map[*Node]bool {
	shown := map[*Node]bool{}
	var collect func(*Node)
	collect = func(n *Node) {
		shown[n.Body()] = true
		parts, _ := Foldings[0].Choose(n, Options{})
		for _, part := range parts {
			collect(part)
		}
	}
	collect(n)
	return shown
}

// reasonCache keeps a command that watches from listing a large run's TaskRuns twice a second.
type reasonCache struct {
	selector string
	at       time.Time
	byName   map[string]string
}

// taskRunReasons returns the reason of each TaskRun at any depth beneath a run. It asks for kubectl's table, at some 100 bytes a TaskRun.
func (r *Reader) taskRunReasons(ctx context.Context, run *ReplayedRun) (map[string]string, error) {
	const fresh = 5 * time.Second
	selector := weft.BeneathLabelPrefix + string(run.UID)
	if r.reasons.selector == selector && time.Since(r.reasons.at) < fresh {
		return r.reasons.byName, nil
	}
	answer := r.Tekton.TektonV1().RESTClient().Get().Namespace(r.Namespace).Resource("taskruns").
		Param("labelSelector", selector).Param("resourceVersion", "0").Param("includeObject", string(metav1.IncludeNone)).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").Do(ctx)
	if err := answer.Error(); err != nil {
		return nil, err
	}
	body, _ := answer.Raw() // its error was checked just now
	var table metav1.Table
	if err := json.Unmarshal(body, &table); err != nil {
		return nil, fmt.Errorf("the table of TaskRuns: %w", err)
	}
	column := slices.IndexFunc(table.ColumnDefinitions, func(column metav1.TableColumnDefinition) bool { return column.Name == "Reason" })
	byName := map[string]string{}
	for _, row := range table.Rows {
		if column > 0 && column < len(row.Cells) {
			byName[fmt.Sprint(row.Cells[0])], _ = row.Cells[column].(string) // a TaskRun with no status has none
		}
	}
	r.reasons = reasonCache{selector, time.Now(), byName}
	return byName, nil
}

// loadPending loads the running PipelineRuns at and beneath these nodes, and then unloads those in which no task is pending.
func (r *Reader) loadPending(ctx context.Context, nodes []*Node) error {
	var opened []*Node
	for budget := MaxPipelineRunsLoaded; budget > 0; {
		var batch []*Node
		for _, n := range nodes {
			batch = append(batch, n.Select(func(part *Node) bool { return part.HasUnloadedTasks() && part.State() == StateRunning })...)
		}
		// First come those in which the status knows of a pending pod.
		batch = slices.Concat(Filter(batch, (*Node).containsPending), Filter(batch, func(n *Node) bool { return !n.containsPending() }))
		batch = batch[:min(len(batch), budget)]
		if len(batch) == 0 {
			break
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(maxConcurrentReads)
		for _, owner := range batch {
			group.Go(func() error { return r.loadTasks(ctx, owner) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		opened, nodes, budget = append(opened, batch...), batch, budget-len(batch)
	}
	for _, owner := range opened {
		if !owner.containsPending() {
			owner.unloadTasks()
		}
	}
	return nil
}
