package start

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/launch"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Trigger returns the trigger command.
func Trigger(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trigger NAME",
		Short: "Have a RunConfiguration start a run now",
		Long: `Have a RunConfiguration start a run now, even if it is suspended.

The run obeys its concurrencyPolicy, enters its history, and starts what follows
it. If the run must wait, the request stands after this command has ended.`,
		Example: "  tkn weft trigger nightly -p tables=orders --wait",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			kind := metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: v1alpha1.KindRunConfiguration}
			return definitionNames(cmd.Context(), env, kind), cobra.ShellCompDirectiveNoFileComp
		},
	}
	params := cmd.Flags().StringArrayP("param", "p", nil, "NAME=VALUE, in place of that in spec.run; the forms are those of start")
	var options launch.Options
	options.AddFlags(cmd, "check the params, and start nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := env.Connect()
		if err != nil {
			return err
		}
		config, err := c.ReadConfiguration(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		var request v1alpha1.RunRequest
		if request.Params, err = overrides(cmd.Context(), c, &config.Spec.Run, *params); err != nil || options.DryRun {
			return err
		}
		return launch.RequestRun(cmd.Context(), env, c, config, request, options)
	}
	return cmd
}

// overrides reads each -p as start does, for a run that has the template's params already.
func overrides(ctx context.Context, c *cluster.Client, template *v1alpha1.RunTemplate, flags []string) ([]v1alpha1.RunParam, error) {
	ref := template.Ref
	definition, err := readDefinition(ctx, c, metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: ref.Kind}, trigger.ReferenceOf(ref))
	if cluster.IsAbsent(err) {
		return nil, fmt.Errorf("there is no %s %q in namespace %q; apply it, or correct spec.run.ref", ref.Kind, trigger.ReferenceOf(ref), c.Namespace)
	}
	spec, specErr := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.RunTemplate{Params: template.Params})
	if err := errors.Join(err, specErr); err != nil {
		return nil, err
	}
	run := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	if err := setParams(run, definition, flags); err != nil {
		return nil, err
	}
	var given v1alpha1.RunTemplate
	text, err := json.Marshal(run.Object["spec"])
	if err == nil {
		err = json.Unmarshal(text, &given)
	}
	return slices.DeleteFunc(given.Params, func(param v1alpha1.RunParam) bool {
		return !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, param.Name+"=") })
	}), err
}
