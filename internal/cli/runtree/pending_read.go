package cli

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

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// mostTaskRunsRead bounds the TaskRuns that are read for their pod's cause, unless the user asks for all. It is over treeRows.
const mostTaskRunsRead = 100

// readUnnamedWaits finds the pending pods at and beneath n that no status names, and reads the causes of so many.
// It costs nothing unless a status is full. Without the right to read TaskRuns, the status and the journal stand.
func (c *cluster) readUnnamedWaits(ctx context.Context, n *node, most int) error {
	var unknown []*node
	for part := range n.all {
		if leaf := part.body(); leaf.run.omitsWaits && leaf.Running && !leaf.isTask && leaf.lastAttempt().Kind == children.TaskRun && leaf.wait.Message == "" {
			unknown = append(unknown, leaf)
		}
	}
	if len(unknown) > most {
		reasons, err := c.taskRunReasons(ctx, n.run)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		for _, leaf := range unknown {
			if reason, exists := reasons[leaf.lastAttempt().Child]; exists {
				leaf.wait = v1alpha1.NodeWait{}
				if slices.Contains(pendingReasons, reason) {
					leaf.wait.Reason = v1alpha1.WaitPodPending
				}
			}
		}
		if err == nil {
			unknown = filter(unknown, func(leaf *node) bool { return leaf.wait.Reason == v1alpha1.WaitPodPending })
		}
		shown := shownLeaves(n)
		unknown = slices.Concat(filter(unknown, func(leaf *node) bool { return shown[leaf] }), filter(unknown, func(leaf *node) bool { return !shown[leaf] }))
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, leaf := range unknown[:min(len(unknown), most)] {
		group.Go(func() error {
			run, err := c.tekton.TektonV1().TaskRuns(c.namespace).Get(ctx, leaf.lastAttempt().Child, metav1.GetOptions{})
			if err == nil {
				leaf.wait = podWait(run.Status.GetCondition(apis.ConditionSucceeded))
			} else if !isAbsent(err) && !apierrors.IsForbidden(err) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// shownLeaves has the bodies of the nodes that the fullest tree would show.
func shownLeaves(n *node) map[*node]bool {
	shown := map[*node]bool{}
	var collect func(*node)
	collect = func(n *node) {
		shown[n.body()] = true
		parts, _ := foldings[0].choose(n, treeOptions{})
		for _, part := range parts {
			collect(part)
		}
	}
	collect(n)
	return shown
}

// reasonsRead spares a command that watches from listing a large run's TaskRuns twice a second.
type reasonsRead struct {
	selector string
	at       time.Time
	byName   map[string]string
}

// taskRunReasons gives the reason of each TaskRun at any depth beneath a run. It asks for kubectl's table, at some 100 bytes a TaskRun.
func (c *cluster) taskRunReasons(ctx context.Context, run *replay) (map[string]string, error) {
	const fresh = 5 * time.Second
	selector := weft.BeneathLabelPrefix + string(run.UID)
	if c.reasons.selector == selector && time.Since(c.reasons.at) < fresh {
		return c.reasons.byName, nil
	}
	answer := c.tekton.TektonV1().RESTClient().Get().Namespace(c.namespace).Resource("taskruns").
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
	c.reasons = reasonsRead{selector, time.Now(), byName}
	return byName, nil
}

// openPending opens the PipelineRuns under way at and beneath these nodes, and leaves open those in which a task is pending.
func (c *cluster) openPending(ctx context.Context, nodes []*node) error {
	var opened []*node
	for budget := mostOpened; budget > 0; {
		var batch []*node
		for _, n := range nodes {
			batch = append(batch, n.where(func(part *node) bool { return part.closed() && part.state() == stateRunning })...)
		}
		// First come those in which the status knows of a pending pod.
		batch = slices.Concat(filter(batch, (*node).holdsPending), filter(batch, func(n *node) bool { return !n.holdsPending() }))
		batch = batch[:min(len(batch), budget)]
		if len(batch) == 0 {
			break
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(readers)
		for _, holder := range batch {
			group.Go(func() error { return c.open(ctx, holder) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		opened, nodes, budget = append(opened, batch...), batch, budget-len(batch)
	}
	for _, holder := range opened {
		if !holder.holdsPending() {
			holder.close()
		}
	}
	return nil
}
