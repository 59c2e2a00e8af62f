package artifacts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/core/table"
)

func listCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{Use: "list RUN [NODE]", Aliases: []string{"ls"}, Short: "List the files that the tasks of a run or a node wrote"}
	format := output.AddFlag(cmd)
	return env.OnRun(cmd, 1, func(ctx context.Context, t runtree.Target) error {
		n, err := t.Node(ctx)
		if err != nil {
			return err
		}
		switch found := artifactsBeneath(n); {
		case format.IsSet():
			return env.PrintArtifacts(format, found)
		case len(found) == 0:
			env.Warnf("No artifacts found in %s.", n.Title())
			return nil
		default:
			rows := &table.Table{}
			rows.AddText("NODE", "NAME", "LOCATION")
			for _, artifact := range found {
				rows.AddText(artifact.Path, artifact.Name, cmp.Or(artifact.Reference, artifact.URL))
			}
			return env.PrintTables(rows)
		}
	})
}

// artifactsBeneath returns the artifacts of the tasks at and beneath a node. A group's results only repeat those.
func artifactsBeneath(top *runtree.Node) []output.Artifact {
	found := []output.Artifact{}
	for n := range top.All {
		if n.IsGroup() {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(n.Outcome.Results)) {
			found = appendArtifacts(found, output.Artifact{Path: n.FullPath, Name: name, Store: n.Body().Store}, n.Outcome.Results[name])
		}
	}
	return found
}

// appendArtifacts adds what one result names. at has all but the location.
func appendArtifacts(found []output.Artifact, at output.Artifact, value plan.Value) []output.Artifact {
	_, isArchive := archive.ParseReference(value.Text)
	_, isKFP := value.Fields["type"].Fields["schemaTitle"]
	switch {
	case isArchive && at.Store != "":
		at.Reference = value.Text
		return append(found, at)
	case protocol.IsSpilled(value):
		at.URL = urlOf(protocol.SpilledURI(value), at.Store)
		return append(found, at)
	case isKFP:
		at.URL = urlOf(value.Fields["uri"].Text, at.Store)
		return append(found, at)
	}
	for i, item := range value.Items {
		each := at
		if files, split := item.Fields[data.SplitFiles]; split {
			each.Name, item = at.Name+"/"+item.Fields[data.SplitName].Text, files
		} else if len(value.Items) > 1 {
			each.Name = fmt.Sprintf("%s/%d", at.Name, i)
		}
		found = appendArtifacts(found, each, item)
	}
	return found
}

// urlOf turns the URI of a KFP artifact on a volume, which is a path in the task's pod, into a URL of the claim.
func urlOf(uri, store string) string {
	if rest, onVolume := strings.CutPrefix(uri, protocol.ArtifactsDir+"/"); onVolume && artifactstore.IsClaimURL(store) {
		return protocol.Join(store, rest)
	}
	return uri
}
