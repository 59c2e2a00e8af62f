package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/core/table"
)

const aboutSubjects = "SUBJECT is a definition's name and perhaps a path, as in nightly or nightly/load.\nIt stands for everything beneath it."

func (env *app) cache() *cobra.Command {
	command := &cobra.Command{
		Use:   "cache",
		Short: "List and delete the namespace's cached successes",
		// Without these, cobra would answer a mistyped subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(env.cacheList(), env.cacheClear())
	return command
}

func (env *app) cacheList() *cobra.Command {
	command := &cobra.Command{
		Use:               "list [SUBJECT...]",
		Aliases:           []string{"ls"},
		Short:             "List cached successes",
		Long:              "List cached successes.\n" + aboutSubjects,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := outputFlag(command)
	command.RunE = func(command *cobra.Command, subjects []string) error {
		c, err := env.connect()
		if err != nil {
			return err
		}
		switch entries, err := c.readCache(command.Context(), subjects); {
		case err != nil:
			return err
		case output.given():
			return env.printCacheEntries(output, entries)
		case len(entries) == 0:
			env.warn("No cache entries found in namespace %q.", c.namespace)
			return nil
		default:
			return env.print(env.cacheTable(entries))
		}
	}
	return command
}

func (env *app) cacheTable(entries []cacheEntryOutput) *table.Table {
	t, now := &table.Table{}, env.now()
	t.AddText("SUBJECT", "RUN", "AGE", "EXPIRES", "NAME")
	for _, entry := range entries {
		expires := "expired"
		if entry.Unusable != "" {
			expires = "unusable"
		} else if entry.Expires.After(now) {
			expires = "in " + duration.HumanDuration(entry.Expires.Sub(now))
		}
		t.AddText(entry.Subject, entry.Run, duration.HumanDuration(now.Sub(entry.Stored)), expires, entry.Name)
	}
	return t
}

func (env *app) cacheClear() *cobra.Command {
	command := &cobra.Command{
		Use:               "clear SUBJECT...",
		Short:             "Delete cached successes, so that their work runs again",
		Long:              "Delete cached successes, so that their work runs again.\n" + aboutSubjects,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := command.Flags().Bool("all", false, "delete every entry of the namespace, in place of SUBJECT")
	command.RunE = func(command *cobra.Command, subjects []string) error {
		if *all == (len(subjects) > 0) {
			return errors.New("either name the subjects to clear, or pass --all")
		}
		c, err := env.connect()
		if err != nil {
			return err
		}
		entries, err := c.readCache(command.Context(), subjects)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			err := c.weft.WeftV1alpha1().CacheEntries(c.namespace).Delete(command.Context(), entry.Name, metav1.DeleteOptions{})
			if err != nil && !isAbsent(err) {
				return err
			}
		}
		env.say("Cache entries deleted: %d.", len(entries))
		return nil
	}
	return command
}

// readCache gives the entries at or beneath the subjects or, with none, all.
func (c *client) readCache(ctx context.Context, subjects []string) ([]cacheEntryOutput, error) {
	list, err := c.weft.WeftV1alpha1().CacheEntries(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	entries := []cacheEntryOutput{}
	for _, entry := range list.Items {
		covers := func(subject string) bool {
			rest, ok := strings.CutPrefix(entry.Spec.Subject, subject)
			return ok && (rest == "" || rest[0] == '/' || rest[0] == '[')
		}
		if len(subjects) == 0 || slices.ContainsFunc(subjects, covers) {
			entries = append(entries, cacheEntryOutput{
				Name: entry.Name, Subject: entry.Spec.Subject, Run: entry.Spec.Run, Stored: entry.Spec.Stored.UTC(), Expires: entry.Spec.Expires.UTC(),
				Unusable: entry.Spec.Unusable,
			})
		}
	}
	slices.SortFunc(entries, func(x, y cacheEntryOutput) int {
		return cmp.Or(cmp.Compare(x.Subject, y.Subject), y.Stored.Compare(x.Stored))
	})
	return entries, nil
}
