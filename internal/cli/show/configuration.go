package show

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// orConfiguration lets describe take runconfiguration/NAME, or a RunConfiguration's bare name where no run has it.
func orConfiguration(env *command.Env, cmd *cobra.Command, format *output.Format) *cobra.Command {
	describeRun := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || cmd.Flags().Changed("last") {
			return describeRun(cmd, args)
		}
		name, explicit := strings.CutPrefix(args[0], "runconfiguration/")
		var runErr error
		if !explicit {
			if runErr = describeRun(cmd, args); !errors.Is(runErr, runtree.ErrNoRun) {
				return runErr
			}
		}
		c, err := env.Connect()
		if err != nil {
			return err
		}
		config, err := c.ReadConfiguration(cmd.Context(), name)
		switch {
		case err != nil:
			return cmp.Or(runErr, err)
		case slices.ContainsFunc([]string{"watch", "failed", "all"}, cmd.Flags().Changed):
			return fmt.Errorf("%q is a RunConfiguration; --watch, --failed and --all are for one of its runs", name)
		case format.IsSet():
			config.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.KindRunConfiguration))
			config.ManagedFields = nil
			object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(config)
			if err != nil {
				return err
			}
			return env.PrintObject(format, object)
		default:
			runs, err := c.OwnedRuns(cmd.Context(), config, weft.RunConfigurationLabel)
			if err != nil {
				return err
			}
			const most = 10
			return env.PrintTables(ConfigurationHeading(config, env.Now()), RequestTable(config), LastRuns(runs, most, env.Now()))
		}
	}
	return cmd
}

// ConfigurationHeading lists the fields of a RunConfiguration.
func ConfigurationHeading(config *v1alpha1.RunConfiguration, now time.Time) *table.Table {
	const nextTimes, maxMessage = 3, 400
	t, spec, status := &table.Table{}, &config.Spec, &config.Status
	t.AddField("RunConfiguration", config.Name)
	t.AddField("Runs", spec.Run.Ref.Kind+" "+spec.Run.Ref.Name+output.Prefix(":", spec.Run.Ref.Version))
	var triggers []string
	for _, schedule := range spec.Triggers.Schedules {
		triggers = append(triggers, fmt.Sprintf("%q in %s", schedule.Cron, cmp.Or(schedule.TimeZone, "UTC")))
	}
	for _, change := range spec.Triggers.OnChange {
		triggers = append(triggers, "a change of "+string(change))
	}
	for _, name := range spec.Triggers.RunConfigurations {
		triggers = append(triggers, "a success of "+name)
	}
	t.AddField("Triggers", output.JoinFirst(triggers, plain.Text))
	state := "the controller has not seen this spec yet"
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil && (status.ObservedGeneration == config.Generation || ready.Status != metav1.ConditionTrue) {
		state = ready.Reason + ": " + ready.Message
	}
	t.AddField("Status", plain.Clip(plain.Text(state), maxMessage))
	t.AddField("Next times", output.JoinFirst(trigger.NextTimes(config, now, nextTimes), func(at time.Time) string { return at.Format(time.RFC3339) }))
	if success := status.LatestSucceeded; success != nil {
		t.AddField("Last success", success.Name+output.Prefix(", for ", success.ScheduledTime))
	}
	if finished := status.LatestFinished; finished != nil && (status.LatestSucceeded == nil || finished.Number != status.LatestSucceeded.Number) {
		t.AddField("Last failure", plain.Clip(plain.Text(finished.Name+output.Prefix(", for ", finished.ScheduledTime)+": "+cmp.Or(finished.Message, finished.Reason)), maxMessage))
	}
	return t
}

// RequestTable lists the requests that have not ended.
func RequestTable(config *v1alpha1.RunConfiguration) *table.Table {
	t, empty := &table.Table{}, true
	for _, request := range trigger.Requests(config) {
		status := cmp.Or(trigger.StatusOf(&config.Status, request.ID), &v1alpha1.RequestStatus{})
		if status.Ended() {
			continue
		}
		if empty {
			t.AddText("REQUEST", "STARTED", "SUCCEEDED", "FAILED", "WAITS FOR")
		}
		empty = false
		what := "trigger"
		if request.Backfill != nil {
			what = "backfill to " + request.Backfill.To.UTC().Format(time.RFC3339)
		} else if request.Resume != nil {
			what = "resume of " + request.Resume.Annotations[weft.ResumeFromAnnotation]
		}
		t.AddText(plain.Text(what), fmt.Sprint(status.Started), fmt.Sprint(status.Succeeded), fmt.Sprint(status.Failed), plain.Clip(plain.Text(status.Waiting), maxDetail))
	}
	return t
}

// LastRuns lists the newest runs of a RunConfiguration.
func LastRuns(runs []*v1beta1.CustomRun, most int, now time.Time) *table.Table {
	t := &table.Table{}
	if len(runs) > 0 {
		t.AddText("RUN", "TRIGGER", "FOR", "STATUS", "AGE")
	}
	trigger.SortNewestFirst(runs)
	for _, run := range runs[:min(len(runs), most)] {
		t.Add(table.Cell{Text: run.Name}, table.Cell{Text: run.Labels[weft.TriggerTypeLabel]}, table.Cell{Text: cmp.Or(plain.Text(run.Annotations[weft.ScheduledTimeAnnotation]), "-")},
			StateCell(runtree.ShownState(run)), table.Cell{Text: duration.HumanDuration(now.Sub(run.CreationTimestamp.Time))})
	}
	return t
}
