package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"weft.dev/weft/internal/kind/kfptekton/sequencer"
)

type options struct {
	connect                     func(namespace, name string) (reader, error)
	request                     sequencer.Request
	namespace, name, statusPath string
	skippingPolicy, errorPolicy string
}

func newCommand(connect func(namespace, name string) (reader, error)) *cobra.Command {
	o := &options{connect: connect}
	command := &cobra.Command{
		Use:          "any-task --namespace NAMESPACE --prName NAME [--taskList a,b] [-c CONDITION]...",
		Short:        "Wait until any one of a PipelineRun's tasks has succeeded and meets its conditions",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE:         func(command *cobra.Command, _ []string) error { return o.run(command.Context(), command.OutOrStdout()) },
	}
	flags := command.Flags()
	flags.StringVar(&o.namespace, "namespace", "", "The PipelineRun's namespace")
	flags.StringVar(&o.name, "prName", "", "The PipelineRun's name")
	flags.StringArrayVar(&o.request.TaskList, "taskList", nil, "Tasks to wait for, with commas between them")
	flags.StringArrayVarP(&o.request.Conditions, "condition", "c", nil, "A condition such as \"results_flip_out == 'heads'\"; repeat it for more")
	flags.StringVar(&o.statusPath, "statusPath", "", "A file to write Completed, Skipped or Failed to. Without one, only Completed exits with 0")
	flags.StringVar(&o.skippingPolicy, "skippingPolicy", "", "Whether Skipped exits with 0: skipOnNoMatch (the default) or errorOnNoMatch")
	flags.StringVar(&o.errorPolicy, "errorPolicy", "", "Whether Failed exits with 0: continueOnError (the default) or failOnError")
	return command
}

func (o *options) run(ctx context.Context, log io.Writer) error {
	if o.namespace == "" || o.name == "" {
		return errors.New("give both --namespace and --prName")
	}
	policy, err := sequencer.ParsePolicy(o.skippingPolicy, o.errorPolicy)
	if err != nil {
		return errors.Join(err, o.writeStatus(sequencer.Failed))
	}
	if o.statusPath == "" {
		// With no status file, later tasks can see only the exit code, so anything but Completed must fail.
		policy = sequencer.Policy{ErrorOnNoMatch: true, FailOnError: true}
	}
	verdict, err := o.await(ctx, log)
	if err != nil {
		verdict = sequencer.Verdict{Status: sequencer.Failed, Message: err.Error()}
	}
	if err := o.writeStatus(verdict.Status); err != nil {
		return err
	}
	if policy.Fails(verdict.Status) {
		return fmt.Errorf("%s: %s", verdict.Status, verdict.Message)
	}
	fmt.Fprintf(log, "%s: %s\n", verdict.Status, verdict.Message)
	return nil
}

func (o *options) await(ctx context.Context, log io.Writer) (sequencer.Verdict, error) {
	matcher, err := o.request.Parse()
	if err != nil {
		return sequencer.Verdict{}, err
	}
	siblings, err := o.connect(o.namespace, o.name)
	if err != nil {
		return sequencer.Verdict{}, err
	}
	var verdict sequencer.Verdict
	var logged string
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		switch pipeline, err := siblings.Read(ctx, matcher.Tasks); {
		case err == nil:
			verdict = matcher.Evaluate(pipeline)
		case apierrors.IsForbidden(err):
			return false, fmt.Errorf("%w; let the service account get pipelineruns, and list taskruns and customruns", err)
		case apierrors.IsNotFound(err), apierrors.IsBadRequest(err), apierrors.IsUnauthorized(err):
			return false, err
		default:
			verdict = sequencer.Verdict{Message: "trying again: " + err.Error()}
		}
		decided := verdict.Status != ""
		if !decided && verdict.Message != logged {
			logged = verdict.Message
			fmt.Fprintln(log, logged)
		}
		return decided, nil
	})
	return verdict, err
}

func (o *options) writeStatus(status sequencer.Status) error {
	if o.statusPath == "" {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(o.statusPath), 0o755)
	if err == nil {
		err = os.WriteFile(o.statusPath, []byte(status), 0o644)
	}
	if err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}
