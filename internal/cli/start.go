package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type startOptions struct {
	runSettings
	files                 []string
	definition            metav1.TypeMeta
	dryRun, wait, showLog bool
	output                *format
}

func (a *app) start() *cobra.Command {
	var options startOptions
	command := &cobra.Command{
		Use:   "start [NAME] [-f FILE]",
		Short: "Start a run of a definition in the cluster, or of one in a file",
		Long: `Start a run of a definition in the cluster, or of one in a file.

A definition in a file is embedded in the run. A CustomRun or PipelineRun in a
file is created as it is, with the flags applied. NAME chooses among several,
and nothing else in the file is applied.

With --wait or --showlog, the exit code is 0 only if the run succeeds.`,
		Example: `  tkn weft start nightly -p date=2030-01-31 --wait
  tkn weft start -f graph.yaml -w name=data,claimName=data --showlog`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name, _ := splitRun(args, false)
			return a.startRun(command.Context(), name, options)
		},
		ValidArgsFunction: func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.definitionNames(command.Context(), options.definition), cobra.ShellCompDirectiveNoFileComp
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&options.files, "filename", "f", nil, "a file or folder to start from, or - for standard input")
	flags.StringVar(&options.definition.Kind, "kind", compile.KindGraph, "the kind of NAME")
	flags.StringVar(&options.definition.APIVersion, "api-version", v1alpha1.SchemeGroupVersion.String(), "the apiVersion of NAME")
	flags.StringArrayVarP(&options.params, "param", "p", nil, "NAME=VALUE; an array is a,b or JSON, and an object is key:value,key:value or JSON")
	flags.StringArrayVarP(&options.workspaces, "workspace", "w", nil, "name=NAME with one of "+workspaceSources+", and perhaps subPath=")
	flags.StringVarP(&options.account, "serviceaccount", "s", "", "the service account of the children")
	flags.StringToStringVarP(&options.labels, "labels", "l", nil, "labels for the run, as KEY=VALUE")
	flags.DurationVar(&options.timeout, "timeout", 0, "a limit for the whole run")
	flags.StringVar(&options.prefix, "prefix-name", "", "the start of the run's name")
	flags.BoolVar(&options.dryRun, "dry-run", false, "print the run, and do not create it")
	flags.BoolVar(&options.wait, "wait", false, "show progress until the run has ended")
	flags.BoolVar(&options.showLog, "showlog", false, "show logs until the run has ended")
	options.output = outputFlag(command, "name")
	command.MarkFlagsMutuallyExclusive("dry-run", "wait")
	command.MarkFlagsMutuallyExclusive("dry-run", "showlog")
	return command
}

func (a *app) startRun(ctx context.Context, name string, options startOptions) error {
	run, err := a.draft(ctx, name, options)
	if err != nil {
		return err
	}
	if options.dryRun {
		if options.output.name != "json" {
			options.output.name = "yaml"
		}
		return a.encode(options.output, run.Object)
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	if written := run.GetNamespace(); written != "" && written != c.namespace {
		if a.overrides.Context.Namespace != "" {
			return fmt.Errorf("the file puts the run in namespace %q, and --namespace in %q", written, c.namespace)
		}
		c.namespace = written
	}
	run, err = c.resource(run.GroupVersionKind()).Create(ctx, run, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return err
	}

	switch {
	case options.output.name == "name":
		a.say("%s", run.GetName())
	case options.output.given():
		if err := a.encode(options.output, run.Object); err != nil {
			return err
		}
	default:
		a.say("%s started: %s", run.GetKind(), run.GetName())
	}
	if options.output.given() {
		// What a script reads stays alone on standard output.
		a.out = a.errOut
	}
	switch {
	case !options.wait && !options.showLog:
		return nil
	case run.GetKind() == children.PipelineRun:
		return a.awaitPipelineRun(ctx, c, run.GetName(), options.showLog)
	default:
		started := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Name: run.GetName(), UID: run.GetUID()}}
		return a.awaitRun(ctx, target{cluster: c, run: started}, options.showLog)
	}
}

func (c *cluster) resource(kind schema.GroupVersionKind) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return c.dynamic.Resource(resource).Namespace(c.namespace)
}

func (a *app) definitionNames(ctx context.Context, kind metav1.TypeMeta) []string {
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	c, err := a.connect()
	if err != nil {
		return nil
	}
	list, err := c.resource(kind.GroupVersionKind()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.GetName())
	}
	return names
}

func (a *app) awaitRun(ctx context.Context, t target, showLog bool) (err error) {
	if showLog {
		err = a.showLogs(ctx, t.cluster, func(ctx context.Context, reader *logReader) (err error) {
			t.run, err = t.follow(ctx, func(n *node, _ bool) error { return reader.node(ctx, n, "", nil) })
			return err
		})
	} else {
		t.run, err = a.watch(ctx, t, treeOptions{})
	}
	if err != nil {
		return err
	}
	return exitWith(t.run)
}

// showLogs only warns of a log that cannot be read, since the exit code is the run's.
func (a *app) showLogs(ctx context.Context, c *cluster, search func(context.Context, *logReader) error) error {
	reader := c.newLogReader(logOptions{follow: true, prefix: true}, a.out, a.warn)
	err := reader.during(ctx, func(ctx context.Context) error { return search(ctx, reader) })
	if err != nil && errors.Is(err, reader.unread) {
		a.warn("%s", a.explain(err))
		return nil
	}
	return err
}

// awaitPipelineRun shows the logs of the whole PipelineRun, or the progress of each of Weft's runs in it in turn.
func (a *app) awaitPipelineRun(ctx context.Context, c *cluster, name string, showLog bool) error {
	if showLog {
		err := a.showLogs(ctx, c, func(ctx context.Context, reader *logReader) error {
			return poll(ctx, func() (bool, error) { return reader.pipelineRun(ctx, name, logPlace{}) })
		})
		if err != nil {
			return err
		}
	}
	watched := map[types.UID]bool{}
	return poll(ctx, func() (bool, error) {
		parent, err := c.tekton.TektonV1().PipelineRuns(c.namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		held, err := c.ownedRuns(ctx, parent, pipeline.PipelineRunLabelKey)
		for _, run := range held {
			if err == nil && !showLog && !watched[run.UID] {
				watched[run.UID] = true
				_, err = a.watch(ctx, target{cluster: c, run: run}, treeOptions{})
			}
		}
		if condition := parent.Status.GetCondition(apis.ConditionSucceeded); err == nil && condition.IsFalse() {
			err = fmt.Errorf("PipelineRun %q failed: %s", name, condition.Message)
		}
		return parent.IsDone(), err
	})
}
