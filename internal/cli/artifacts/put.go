package artifacts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/helper"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
)

func putCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put PATH",
		Short: "Upload a file or a folder, for a run to read",
		Long: `Upload a file or a folder, and print the reference that an input's from takes.
With --url, copy it as plain files, for an input's url or KFP's importer.`,
		Example: "  tkn weft start ci -p source=$(tkn weft artifacts put ./src)\n  tkn weft artifacts put train.csv --url s3://lake/train.csv",
		Args:    cobra.ExactArgs(1),
	}
	store, options := addStoreFlag(cmd), addPodFlags(cmd)
	url := cmd.Flags().String("url", "", "where to copy plain files: s3://BUCKET/PATH, gs://BUCKET/PATH or claim://NAME/PATH")
	cmd.MarkFlagsMutuallyExclusive("store", "url")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := env.Connect()
		if err != nil {
			return err
		}
		request := helper.Request{Put: &helper.Location{URL: *url}}
		if *url == "" {
			request.Store, err = storeOrDefault(cmd.Context(), c, *store)
		}
		if err != nil {
			return err
		}
		pod, err := newHelperPod(cmd.Context(), env, runtree.NewReader(c), *options, request)
		if err == nil {
			err = upload(cmd.Context(), env, pod, args[0])
		}
		if err != nil {
			return err
		}
		env.Printf("%s", cmp.Or(*url, string(request.Put.Reference)))
		return nil
	}
	return cmd
}

// upload packs before it starts the pod, and sets the request's reference and size.
func upload(ctx context.Context, env *command.Env, pod *helperPod, source string) error {
	staged, err := os.CreateTemp("", "tkn-weft-")
	if err != nil {
		return err
	}
	defer os.Remove(staged.Name())
	defer staged.Close()
	if err := pack(staged, source, pod.request.Limits); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	size, err := staged.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	pod.request.Size = size
	if pod.request.Put.Reference, err = archive.Digest(io.NewSectionReader(staged, 0, size)); err != nil {
		return err
	}
	bar := env.NewProgress(size)
	defer bar.Done()
	return pod.call(ctx, io.TeeReader(io.NewSectionReader(staged, 0, size), bar), func(helper.Response, io.Reader) error { return nil })
}

func pack(w io.Writer, source string, limits archive.Limits) error {
	resolved, err := filepath.EvalSymlinks(source)
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("there is no such file or folder")
	}
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(resolved))
	if err != nil {
		return err
	}
	defer parent.Close()
	return archive.Pack(w, parent, filepath.Base(resolved), limits)
}
