package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type startOptions struct {
	runSettings
	launchOptions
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

func (env *app) start() *cobra.Command {
	var options startOptions
	command := &cobra.Command{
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
		RunE: func(command *cobra.Command, args []string) error {
			name, _ := splitRun(args, false)
			return env.startRun(command.Context(), name, options)
		},
		ValidArgsFunction: func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			var names []string
			for _, kind := range options.kindsOfName() {
				names = append(names, env.definitionNames(command.Context(), kind)...)
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&options.files, "filename", "f", nil, "a file or folder to start from, or - for standard input")
	flags.StringVar(&options.definition.Kind, "kind", "", "the kind of NAME; by default a Graph or, if there is none, a KFPPipeline")
	flags.StringVar(&options.definition.APIVersion, "api-version", v1alpha1.SchemeGroupVersion.String(), "the apiVersion of NAME")
	flags.StringArrayVarP(&options.params, "param", "p", nil, "NAME=VALUE; an array is a,b or JSON, and an object is key:value,key:value or JSON")
	flags.StringArrayVarP(&options.workspaces, "workspace", "w", nil, "name=NAME with one of "+workspaceSources+", and perhaps subPath=")
	flags.StringVarP(&options.account, "serviceaccount", "s", "", "the service account of the children")
	flags.StringToStringVarP(&options.labels, "labels", "l", nil, "labels for the run, as KEY=VALUE")
	flags.DurationVar(&options.timeout, "timeout", 0, "a limit for the whole run")
	flags.StringVar(&options.prefix, "prefix-name", "", "the start of the run's name")
	for _, d := range all.Kinds.Descriptors() {
		for _, flag := range d.CLI.StartFlags {
			options.kindFlags = append(options.kindFlags, kindFlag{flag, flags.String(flag.Name, "", flag.Usage)})
		}
	}
	options.addFlags(command, "print the run, and create nothing")
	return command
}

func (env *app) startRun(ctx context.Context, name string, options startOptions) error {
	b, err := env.draft(ctx, name, options)
	if err != nil {
		return err
	}
	if options.dryRun {
		if len(b.definitions) > 0 {
			env.warn("Would apply %s.", some(b.definitions, titleOf))
		}
		if options.output.name != "json" {
			options.output.name = "yaml"
		}
		return env.printObject(options.output, b.run.Object)
	}
	c, err := env.connect()
	if err != nil {
		return err
	}
	if written := b.run.GetNamespace(); written != "" && written != c.namespace {
		if env.namespaceFlag() != "" {
			return fmt.Errorf("the file puts the run in namespace %q, and --namespace in %q", written, c.namespace)
		}
		c.namespace = written
	}
	if err := env.prepare(ctx, c, b); err != nil {
		return err
	}
	return env.launch(ctx, c, b.run, options.launchOptions)
}

func (env *app) definitionNames(ctx context.Context, kind metav1.TypeMeta) []string {
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	c, err := env.connect()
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
