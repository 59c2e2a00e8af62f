// Package backfill is the backfill command. It asks a RunConfiguration for the runs of past scheduled times, and shows how they go.
package backfill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/launch"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type options struct {
	from, to                      string
	parallelism                   int
	rerun, dryRun, detach, cancel bool
}

// Command returns the backfill command.
func Command(env *command.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "backfill NAME --from TIME --to TIME",
		Short: "Run a RunConfiguration for each scheduled time of the past",
		Long: `Run a RunConfiguration for each scheduled time of the past, in order.

TIME is a date in the schedule's time zone, or a time in RFC 3339. Both ends
count. The times that have succeeded are left out.

The backfill goes on in the cluster if this command ends. The exit code is 0
only if all of its runs succeed.`,
		Example:           "  tkn weft backfill nightly --from 2030-01-01 --to 2030-01-07 --dry-run",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := env.Connect()
			if err != nil {
				return err
			}
			config, err := c.ReadConfiguration(cmd.Context(), args[0])
			switch {
			case err != nil:
				return err
			case o.cancel:
				return cancel(cmd.Context(), env, c, config)
			default:
				return start(cmd.Context(), env, c, config, o)
			}
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "the first day or time")
	flags.StringVar(&o.to, "to", "", "the last day or time")
	flags.IntVar(&o.parallelism, "parallelism", 1, "how many runs may go at once, if the concurrencyPolicy is Allow")
	flags.BoolVar(&o.rerun, "rerun", false, "include the times that have succeeded")
	flags.BoolVar(&o.dryRun, "dry-run", false, "list the times, and start nothing")
	flags.BoolVar(&o.detach, "detach", false, "do not wait for the runs")
	flags.BoolVar(&o.cancel, "cancel", false, "start no more runs for the RunConfiguration's backfills")
	cmd.MarkFlagsMutuallyExclusive("cancel", "from")
	cmd.MarkFlagsMutuallyExclusive("cancel", "dry-run")
	return cmd
}

func (o options) backfill(config *v1alpha1.RunConfiguration, now time.Time) (*v1alpha1.Backfill, error) {
	zone := time.UTC
	if schedules := config.Spec.Triggers.Schedules; len(schedules) > 0 {
		var err error
		if zone, err = time.LoadLocation(schedules[0].TimeZone); err != nil {
			return nil, err
		}
	}
	// A date stands for all of its day.
	parse := func(flag, text string) (first, last time.Time, _ error) {
		if day, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
			return day, day.AddDate(0, 0, 1).Add(-time.Second), nil
		}
		at, err := time.Parse(time.RFC3339, text)
		if text == "" {
			return at, at, fmt.Errorf("--%s is missing; give a date such as 2030-01-31", flag)
		} else if err != nil {
			return at, at, fmt.Errorf("--%s is %q; write a date such as 2030-01-31, or a time such as 2030-01-31T02:30:00Z", flag, text)
		}
		return at, at, nil
	}
	from, _, fromErr := parse("from", o.from)
	_, to, toErr := parse("to", o.to)
	if o.parallelism < 1 {
		return nil, errors.New("--parallelism must be 1 or more")
	}
	if to.After(now) && !from.After(now) {
		to = now
	}
	return &v1alpha1.Backfill{From: metav1.NewTime(from), To: metav1.NewTime(to), Parallelism: o.parallelism, Rerun: o.rerun}, cmp.Or(fromErr, toErr)
}

func start(ctx context.Context, env *command.Env, c *cluster.Client, config *v1alpha1.RunConfiguration, o options) error {
	backfill, err := o.backfill(config, env.Now())
	if err != nil {
		return err
	}
	times, err := trigger.PlanBackfill(config, backfill, env.Now())
	if err != nil {
		return fmt.Errorf("RunConfiguration %q: %w", config.Name, err)
	}
	if o.dryRun {
		t := &table.Table{}
		t.AddText("TIME", "ACTION", "WHY")
		for _, planned := range times {
			action := "run"
			if planned.Skip != "" {
				action = "skip"
			}
			t.AddText(planned.Format(time.RFC3339), action, planned.Skip)
		}
		return env.PrintTables(t)
	}
	id, err := launch.Send(ctx, env, c, config, v1alpha1.RunRequest{Backfill: backfill})
	if err != nil {
		return err
	}
	env.Printf("Backfilling %s, from %s to %s.", config.Name, times[0].Format(time.RFC3339), times[len(times)-1].Format(time.RFC3339))
	return follow(ctx, env, c, config.Name, id, len(times), o.detach)
}

func follow(ctx context.Context, env *command.Env, c *cluster.Client, name, id string, total int, detach bool) error {
	var last v1alpha1.RequestStatus
	var shown string
	err := launch.Follow(ctx, c, name, id, func(request *v1alpha1.RequestStatus, _ bool) bool {
		last = *request
		line := fmt.Sprintf("%d of %d: %d succeeded, %d failed, %d skipped, %d running", last.Succeeded+last.Failed+last.Skipped, total,
			last.Succeeded, last.Failed, last.Skipped, last.Started-last.Succeeded-last.Failed)
		if last.Waiting != "" {
			line += "; " + last.Waiting
		}
		if line != shown && !detach {
			env.Printf("%s", line)
		}
		shown = line
		return detach || last.Ended()
	})
	switch {
	case err != nil:
		return err
	case last.Error != "":
		return fmt.Errorf("RunConfiguration %q: %s", name, last.Error)
	case last.Failed > 0:
		return fmt.Errorf("%d of its runs did not succeed; describe runconfiguration/%s lists them, and the same backfill runs only those times again", last.Failed, name)
	default:
		return nil
	}
}

func cancel(ctx context.Context, env *command.Env, c *cluster.Client, config *v1alpha1.RunConfiguration) error {
	removed := map[string]*string{}
	for _, request := range trigger.Requests(config) {
		if status := trigger.StatusOf(&config.Status, request.ID); request.Backfill != nil && (status == nil || !status.Done) {
			removed[request.ID] = nil
		}
	}
	if len(removed) == 0 {
		return fmt.Errorf("RunConfiguration %q has no backfill with runs left to start", config.Name)
	}
	if err := launch.PatchRequests(ctx, c, config, removed); err != nil {
		return err
	}
	env.Printf("Backfills cancelled: %d. The runs that have started go on.", len(removed))
	return nil
}
