package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (env *app) locks() *cobra.Command {
	command := &cobra.Command{
		Use:               "locks [NAME]",
		Short:             "Show who holds each Semaphore, and who waits",
		Long:              "Show who holds each Semaphore, and who waits, in order.\nNAME is a Semaphore, or the key of a concurrency group.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		c, err := env.connect()
		if err != nil {
			return err
		}
		switch locks, err := env.readLocks(command.Context(), c, args); {
		case err != nil:
			return err
		case output.given():
			return env.printLocks(output, locks)
		case len(locks) == 0:
			env.warn("No Semaphores found in namespace %q.", c.namespace)
			return nil
		default:
			return env.print(env.lockTable(locks))
		}
	}
	return command
}

// readLocks gives the Semaphores with one of the names or, with none, all.
func (env *app) readLocks(ctx context.Context, c *client, names []string) ([]lockOutput, error) {
	list, err := c.weft.WeftV1alpha1().Semaphores(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(list.Items, func(semaphore v1alpha1.Semaphore) bool {
		return len(names) > 0 && !slices.Contains(names, semaphore.Name) && !slices.Contains(names, semaphore.Spec.ConcurrencyKey)
	})
	// Those that wait behind a full queue are listed on their own runs.
	var overflow lock.Overflow
	if slices.ContainsFunc(chosen, func(semaphore v1alpha1.Semaphore) bool { return semaphore.Status.Waiting > len(semaphore.Status.Queue) }) {
		runs, err := c.tekton.TektonV1beta1().CustomRuns(c.namespace).List(ctx, metav1.ListOptions{})
		switch {
		case apierrors.IsForbidden(err):
			env.warn("Only the first %d of a queue are shown; to see the rest, you need to list CustomRuns.", lock.MaxQueue)
		case err != nil:
			return nil, fmt.Errorf("reading the rest of the queue from the CustomRuns: %w", err)
		default:
			for i := range runs.Items {
				overflow.Observe(nil, &runs.Items[i])
			}
		}
	}
	locks := []lockOutput{}
	for _, semaphore := range chosen {
		locks = append(locks, lockOutput{
			Name: semaphore.Name, ConcurrencyKey: semaphore.Spec.ConcurrencyKey, Limit: semaphore.Spec.Limit,
			Holders: ticketsAsOutput(semaphore.Status.Holders), Queue: ticketsAsOutput(overflow.WholeQueue(&semaphore)),
		})
	}
	if len(names) > 0 && len(locks) == 0 {
		return nil, fmt.Errorf("there is no Semaphore %q in namespace %q", names[0], c.namespace)
	}
	return locks, nil
}

func ticketsAsOutput(tickets []v1alpha1.Ticket) []ticketOutput {
	out := []ticketOutput{}
	for _, ticket := range tickets {
		out = append(out, ticketOutput{Run: ticket.Run, Path: ticket.Path, Since: ticket.Since.UTC()})
	}
	return out
}

func (env *app) lockTable(locks []lockOutput) *table.Table {
	t, now := &table.Table{}, env.now()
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
