// Package locks is the locks command.
package locks

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Command returns the locks command.
func Command(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "locks [NAME]",
		Short:             "Show who holds each Semaphore, and who waits",
		Long:              "Show who holds each Semaphore, and who waits, in order.\nNAME is a Semaphore, or the key of a concurrency group.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	format := output.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := env.Connect()
		if err != nil {
			return err
		}
		switch locks, err := Read(cmd.Context(), env, c, args); {
		case err != nil:
			return err
		case format.IsSet():
			return env.PrintLocks(format, locks)
		case len(locks) == 0:
			env.Warnf("No Semaphores found in namespace %q.", c.Namespace)
			return nil
		default:
			return env.PrintTables(Table(env, locks))
		}
	}
	return cmd
}

// Read returns the Semaphores with one of the names or, with none, all.
func Read(ctx context.Context, env *command.Env, c *cluster.Client, names []string) ([]output.Lock, error) {
	list, err := c.Weft.WeftV1alpha1().Semaphores(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(list.Items, func(semaphore v1alpha1.Semaphore) bool {
		return len(names) > 0 && !slices.Contains(names, semaphore.Name) && !slices.Contains(names, semaphore.Spec.ConcurrencyKey)
	})
	// When a Semaphore's queue is full, further waiters are recorded in an annotation of their own runs.
	var overflow lock.Overflow
	if slices.ContainsFunc(chosen, func(semaphore v1alpha1.Semaphore) bool { return semaphore.Status.Waiting > len(semaphore.Status.Queue) }) {
		runs, err := c.Tekton.TektonV1beta1().CustomRuns(c.Namespace).List(ctx, metav1.ListOptions{})
		switch {
		case apierrors.IsForbidden(err):
			env.Warnf("Only the first %d of a queue are shown; to see the rest, you need to list CustomRuns.", lock.MaxQueue)
		case err != nil:
			return nil, fmt.Errorf("reading the rest of the queue from the CustomRuns: %w", err)
		default:
			for i := range runs.Items {
				overflow.Observe(nil, &runs.Items[i])
			}
		}
	}
	locks := []output.Lock{}
	for _, semaphore := range chosen {
		locks = append(locks, output.Lock{
			Name: semaphore.Name, ConcurrencyKey: semaphore.Spec.ConcurrencyKey, Limit: semaphore.Spec.Limit,
			Holders: ticketsAsOutput(semaphore.Status.Holders), Queue: ticketsAsOutput(overflow.Waiters(&semaphore)),
		})
	}
	if len(names) > 0 && len(locks) == 0 {
		return nil, fmt.Errorf("there is no Semaphore %q in namespace %q", names[0], c.Namespace)
	}
	return locks, nil
}

func ticketsAsOutput(tickets []v1alpha1.Ticket) []output.Ticket {
	out := []output.Ticket{}
	for _, ticket := range tickets {
		out = append(out, output.Ticket{Run: ticket.Run, Path: ticket.Path, Since: ticket.Since.UTC()})
	}
	return out
}

// Table has a row for each holder and each waiter.
func Table(env *command.Env, locks []output.Lock) *table.Table {
	t, now := &table.Table{}, env.Now()
	t.AddText("LOCK", "HELD", "PLACE", "FOR", "RUN", "NODE")
	for _, shown := range locks {
		name, held := shown.Name, fmt.Sprintf("%d/%d", len(shown.Holders), shown.Limit)
		if shown.ConcurrencyKey != "" {
			name = "concurrency " + shown.ConcurrencyKey
		}
		tickets := slices.Concat(shown.Holders, shown.Queue)
		if len(tickets) == 0 {
			t.AddText(name, held)
		}
		for i, ticket := range tickets {
			place := table.Cell{Text: "holds", Colour: table.Blue}
			if i >= len(shown.Holders) {
				place = table.Cell{Text: "waits " + strconv.Itoa(i-len(shown.Holders)+1), Colour: table.Yellow}
			}
			t.Add(table.Cell{Text: name}, table.Cell{Text: held}, place, table.Cell{Text: duration.HumanDuration(now.Sub(ticket.Since))}, table.Cell{Text: ticket.Run}, table.Cell{Text: ticket.Path})
			name, held = "", ""
		}
	}
	return t
}
