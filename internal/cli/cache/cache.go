// Package cache is the cache command.
package cache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/run/reuse"
)

const subjectHelp = "SUBJECT is a definition's name and perhaps a path, as in nightly or nightly/load.\nIt stands for everything beneath it."

// Command returns the cache command.
func Command(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "List and delete the namespace's cached successes",
		// Without these, cobra would answer a mistyped subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(listCommand(env), clearCommand(env))
	return cmd
}

func listCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list [SUBJECT...]",
		Aliases:           []string{"ls"},
		Short:             "List cached successes",
		Long:              "List cached successes.\n" + subjectHelp,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	format := output.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, subjects []string) error {
		c, err := env.Connect()
		if err != nil {
			return err
		}
		switch entries, err := readCache(cmd.Context(), c, subjects); {
		case err != nil:
			return err
		case format.IsSet():
			return env.PrintCacheEntries(format, entries)
		case len(entries) == 0:
			env.Warnf("No cache entries found in namespace %q.", c.Namespace)
			return nil
		default:
			return env.PrintTables(cacheTable(env, entries))
		}
	}
	return cmd
}

func cacheTable(env *command.Env, entries []output.CacheEntry) *table.Table {
	t, now := &table.Table{}, env.Now()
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

func clearCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "clear SUBJECT...",
		Short:             "Delete cached successes, so that their work runs again",
		Long:              "Delete cached successes, so that their work runs again.\n" + subjectHelp,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().Bool("all", false, "delete every entry of the namespace, in place of SUBJECT")
	cmd.RunE = func(cmd *cobra.Command, subjects []string) error {
		if *all == (len(subjects) > 0) {
			return errors.New("either name the subjects to clear, or pass --all")
		}
		c, err := env.Connect()
		if err != nil {
			return err
		}
		entries, err := readCache(cmd.Context(), c, subjects)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			err := c.Weft.WeftV1alpha1().CacheEntries(c.Namespace).Delete(cmd.Context(), entry.Name, metav1.DeleteOptions{})
			if err != nil && !cluster.IsAbsent(err) {
				return err
			}
		}
		env.Printf("Cache entries deleted: %d.", len(entries))
		return nil
	}
	return cmd
}

// readCache returns the entries at or beneath the subjects or, with none, all.
func readCache(ctx context.Context, c *cluster.Client, subjects []string) ([]output.CacheEntry, error) {
	list, err := c.Weft.WeftV1alpha1().CacheEntries(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pods, err := c.PodWrites(ctx)
	if err != nil {
		return nil, err
	}
	entries := []output.CacheEntry{}
	for _, entry := range list.Items {
		covers := func(subject string) bool {
			rest, ok := strings.CutPrefix(entry.Spec.Subject, subject)
			return ok && (rest == "" || rest[0] == '/' || rest[0] == '[')
		}
		if len(subjects) == 0 || slices.ContainsFunc(subjects, covers) {
			entries = append(entries, output.CacheEntry{
				Name: entry.Name, Subject: entry.Spec.Subject, Run: entry.Spec.Run, Stored: entry.Spec.Stored.UTC(), Expires: entry.Spec.Expires.UTC(),
				Unusable: reuse.WhyUnusable(&entry, pods),
			})
		}
	}
	slices.SortFunc(entries, func(x, y output.CacheEntry) int {
		return cmp.Or(cmp.Compare(x.Subject, y.Subject), y.Stored.Compare(x.Stored))
	})
	return entries, nil
}
