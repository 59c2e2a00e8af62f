package artifacts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/helper"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/outputs"
)

func getCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get RUN NODE [NAME]",
		Short:   "Download a file or a folder that a task wrote",
		Long:    "Download a file or a folder that a task wrote. NAME may be left out if the task has one artifact.",
		Example: "  tkn weft artifacts get ci 'test[api]' report --to api-report",
	}
	to := cmd.Flags().String("to", "", "the file or folder to create (default: NAME, in the current folder)")
	store := cmd.Flags().String("store", "", "where the files are, if the run does not say, such as claim://NAME")
	options := addPodFlags(cmd)
	return env.OnRun(cmd, 2, func(ctx context.Context, t runtree.Target) error {
		n, err := t.Node(ctx)
		if err != nil {
			return err
		}
		artifact, err := choose(n, t.Args[min(1, len(t.Args)):])
		if err != nil {
			return err
		}
		if *to == "-" {
			return errors.New("an artifact may be a folder, so it cannot go to standard output; name a file or a folder with --to")
		}
		dest := filepath.Clean(cmp.Or(*to, path.Base(artifact.Name)))
		if strings.HasSuffix(*to, "/") {
			dest = filepath.Join(dest, path.Base(artifact.Name))
		}
		if _, err := os.Lstat(dest); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fmt.Errorf("%s exists already; name a new file or folder with --to, or end it in / to download into it", dest))
		}
		request := helper.Request{
			Store: cmp.Or(*store, artifact.Store),
			Get:   &helper.Location{Reference: archive.Reference(artifact.Reference), URL: outputs.URLOf(artifact.URL, *store)},
		}
		if strings.HasPrefix(request.Get.URL, protocol.ArtifactsDir+"/") {
			return fmt.Errorf("the run does not say which volume has %s; pass --store claim://NAME", artifact.URL)
		}
		pod, err := newHelperPod(ctx, env, t.Reader, *options, request)
		if err == nil {
			err = download(ctx, env, pod, dest)
		}
		if err != nil {
			return err
		}
		env.Printf("Wrote %s.", dest)
		return nil
	})
}

// MetadataSuffix follows the name of a KFP artifact, to name its metadata.
const MetadataSuffix = "/metadata.json"

// choose returns the one artifact at or beneath a node with the first of the names, if there is any.
func choose(n *runtree.Node, names []string) (output.Artifact, error) {
	// Metadata that did not fit in a KFP task's result is a file of its own.
	for _, a := range n.KFPArtifacts() {
		if metadata, store := plan.MapOf(a.Metadata), a.Node.Body().Store; a.Node == n && protocol.IsSpilled(metadata) && slices.Contains(names, a.Output+MetadataSuffix) {
			return output.Artifact{Path: n.FullPath, Name: names[0], URL: outputs.URLOf(protocol.SpilledURI(metadata), store), Store: store}, nil
		}
	}
	all := Beneath(n)
	named := slices.DeleteFunc(slices.Clone(all), func(a output.Artifact) bool {
		return len(names) > 0 && a.Name != names[0] && !strings.HasPrefix(a.Name, names[0]+"/")
	})
	asArguments := func(a output.Artifact) string { return fmt.Sprintf("'%s' '%s'", a.Path, a.Name) }
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(named) > 1:
		return output.Artifact{}, fmt.Errorf("%s has %d artifacts; name one by its NODE and NAME: %s", n.Title(), len(named), output.JoinFirst(named, asArguments))
	case len(names) > 0 && slices.Contains(slices.Collect(maps.Keys(n.Outcome.Results)), names[0]):
		return output.Artifact{}, fmt.Errorf("result %q of %s names no files: it is plain text, or an optional output that was not written", names[0], n.Title())
	case len(all) > 0:
		return output.Artifact{}, fmt.Errorf("%s has no artifact %q; it has %s", n.Title(), names[0], output.JoinFirst(all, asArguments))
	case !n.Ended():
		return output.Artifact{}, fmt.Errorf("%s has not ended, and has no artifacts yet", n.Title())
	case n.Outcome.State != plan.Succeeded:
		return output.Artifact{}, fmt.Errorf("%s did not succeed, and stored no artifacts; an output with when: always is kept after a failed step, but not after a timeout or a cancel", n.Title())
	default:
		return output.Artifact{}, fmt.Errorf("%s has no artifacts; a Graph's task declares them in outputs", n.Title())
	}
}

// download unpacks beside dest and renames, so that dest appears only once it is whole and checked.
func download(ctx context.Context, env *command.Env, pod *helperPod, dest string) error {
	const name = "content"
	if err := os.MkdirAll(filepath.Dir(dest), 0o777); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(dest), ".tkn-weft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	staged, err := root.Create("archive")
	if err != nil {
		return err
	}
	defer staged.Close()

	err = pod.call(ctx, nil, func(response helper.Response, content io.Reader) error {
		bar := env.NewProgress(response.Size)
		defer bar.Done()
		received, err := archive.Digest(io.TeeReader(content, io.MultiWriter(staged, bar)))
		if want := pod.request.Get.Reference; err == nil && want != "" && received != want {
			err = errors.New("the files were cut short or changed on their way; try again")
		}
		return err
	})
	if err == nil {
		_, err = staged.Seek(0, io.SeekStart)
	}
	if err == nil {
		err = archive.Unpack(staged, root, name, pod.request.Limits)
	}
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, name), dest)
}
