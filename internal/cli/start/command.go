// Package start has the commands start and trigger. It builds a run from a definition or a file, and the flags.
package start

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/launch"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type startOptions struct {
	runSettings
	launch.Options
	files      []string
	definition metav1.TypeMeta
}

// kindsOfName lists the kinds that NAME is looked for among, in order.
func (o startOptions) kindsOfName() []metav1.TypeMeta {
	if o.definition.Kind != "" {
		return []metav1.TypeMeta{o.definition}
	}
	var kinds []metav1.TypeMeta
	for _, d := range all.Kinds.Descriptors() {
		if d.CLI.StartsByName {
			kinds = append(kinds, d.Type(d.Versions[0]))
		}
	}
	// --api-version qualifies --kind, whose default is the first.
	kinds[0].APIVersion = o.definition.APIVersion
	return kinds
}

// Command returns the start command.
func Command(env *command.Env) *cobra.Command {
	var options startOptions
	cmd := &cobra.Command{
		Use:   "start [NAME] [-f FILE]",
		Short: "Start a run of a definition in the cluster, or of one in a file",
		Long: `Start a run of a definition in the cluster, or of one in a file.

A definition in a file is embedded in the run. A CustomRun or PipelineRun in a
file is created as it is, with the flags applied. NAME chooses among several,
and nothing else in the file is applied.

The exception is a run of kfp-tekton's. The PipelineLoops, ExitHandlers,
Pipelines and Tasks that it refers to are applied first, from the files or from
its tekton.dev/resource_templates annotation. A run that the SDK compiled gets
the name, labels and substitutions that the Kubeflow API server gave it.

A file that the KFP SDK compiled is a definition too. Its params are text, with
JSON for a list or a struct, and its artifacts go to the workspace "artifacts".

With --wait or --showlog, the exit code is 0 only if the run succeeds.`,
		Example: `  tkn weft start nightly -p date=2030-01-31 --wait
  tkn weft start -f graph.yaml -w name=data,claimName=data --showlog
  tkn weft start -f pipeline.yaml -p epochs=3 -w name=artifacts,claimName=models`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, _ := command.SplitArgs(args, false)
			return startRun(cmd.Context(), env, name, options)
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			var names []string
			for _, kind := range options.kindsOfName() {
				names = append(names, definitionNames(cmd.Context(), env, kind)...)
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&options.files, "filename", "f", nil, "a file or folder to start from, or - for standard input")
	flags.StringVar(&options.definition.Kind, "kind", "", "the kind of NAME; by default a Graph or, if there is none, a KFPPipeline")
	flags.StringVar(&options.definition.APIVersion, "api-version", v1alpha1.SchemeGroupVersion.String(), "the apiVersion of NAME")
	flags.StringArrayVarP(&options.params, "param", "p", nil, "NAME=VALUE; an array is a,b or JSON, and an object is key:value,key:value or JSON")
	flags.StringArrayVarP(&options.workspaces, "workspace", "w", nil, "name=NAME with one of "+workspaceSources+", and perhaps subPath=")
	flags.StringVarP(&options.serviceAccount, "serviceaccount", "s", "", "the service account of the children")
	flags.StringToStringVarP(&options.labels, "labels", "l", nil, "labels for the run, as KEY=VALUE")
	flags.DurationVar(&options.timeout, "timeout", 0, "a limit for the whole run")
	flags.StringVar(&options.prefix, "prefix-name", "", "the start of the run's name")
	for _, d := range all.Kinds.Descriptors() {
		for _, flag := range d.CLI.StartFlags {
			options.kindFlags = append(options.kindFlags, kindFlag{flag, flags.String(flag.Name, "", flag.Usage)})
		}
	}
	options.AddFlags(cmd, "print the run, and create nothing")
	return cmd
}

func startRun(ctx context.Context, env *command.Env, name string, options startOptions) error {
	b, err := build(ctx, env, name, options)
	if err != nil {
		return err
	}
	if options.DryRun {
		if len(b.definitions) > 0 {
			env.Warnf("Would apply %s.", output.JoinFirst(b.definitions, titleOf))
		}
		if options.Output.Name != "json" {
			options.Output.Name = "yaml"
		}
		return env.PrintObject(options.Output, b.run.Object)
	}
	c, err := env.Connect()
	if err != nil {
		return err
	}
	if written := b.run.GetNamespace(); written != "" && written != c.Namespace {
		if env.NamespaceFlag() != "" {
			return fmt.Errorf("the file puts the run in namespace %q, and --namespace in %q", written, c.Namespace)
		}
		c.Namespace = written
	}
	if err := applyDefinitions(ctx, env, c, b); err != nil {
		return err
	}
	return launch.Create(ctx, env, c, b.run, options.Options)
}

func definitionNames(ctx context.Context, env *command.Env, kind metav1.TypeMeta) []string {
	ctx, cancel := context.WithTimeout(ctx, command.CompletionTimeout)
	defer cancel()
	c, err := env.Connect()
	if err != nil {
		return nil
	}
	list, err := c.Resource(kind.GroupVersionKind()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.GetName())
	}
	return names
}
