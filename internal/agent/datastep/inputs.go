package datastep

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	neturl "net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
)

// Inputs is the step weft-inputs. program is the agent's own file.
func (p Pod) Inputs(ctx context.Context, in data.Instruction, program string) error {
	if in.InputsOverLink {
		log.Print("waiting for Weft's controller to send the inputs")
		sent, err := link.AwaitInputs(ctx, p.Socket())
		if err == nil {
			err = json.Unmarshal(sent, &in.Inputs)
		}
		if err != nil {
			return fmt.Errorf("receiving the inputs: %w", err)
		}
	}
	if err := cmp.Or(p.makeStaging(), p.install(in, program)); err != nil {
		return err
	}
	return p.stageInputs(ctx, in)
}

// stageInputs checks the store, and fetches the inputs.
func (p Pod) stageInputs(ctx context.Context, in data.Instruction) error {
	store, err := p.archivesOf(in)
	if err == nil {
		err = p.checkOutputs(ctx, store, in)
	}
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelTransfers)
	for i, input := range in.Inputs {
		group.Go(func() error {
			if err := p.stage(ctx, store, input, p.stagedInput(i), in.Limits); err != nil {
				return fmt.Errorf("%s: %w", input, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (p Pod) makeStaging() error {
	for _, dir := range []string{filepath.Dir(p.stagedInput(0)), p.path(data.StagingDir, stagedOutputs)} {
		if err := os.Mkdir(dir, 0o777); err != nil {
			return err
		}
	}
	return nil
}

// install leaves the agent and its instruction for the Task's steps.
func (p Pod) install(in data.Instruction, program string) error {
	// Each wrapped step reads the instruction, and needs only to know where the inputs go.
	places := make([]data.Input, len(in.Inputs))
	for i, input := range in.Inputs {
		places[i] = data.Input{Workspace: input.Workspace, Path: input.Path}
	}
	in.Inputs, in.Store = places, ""
	if err := createFile(p.instructionFile(), 0o644, func(file *os.File) error { return json.NewEncoder(file).Encode(in) }); err != nil {
		return err
	}
	return copyFile(program, p.path(data.AgentFile), 0o755)
}

// checkOutputs fails before the Task's steps, so that no work is lost to wrong credentials or a missing bucket.
func (p Pod) checkOutputs(ctx context.Context, store archives, in data.Instruction) error {
	if len(in.Outputs) == 0 {
		return nil
	}
	if err := store.CheckWritable(ctx); err != nil {
		location, _, _ := strings.Cut(in.Store, "?")
		return fmt.Errorf("the task did not start, since its outputs could not be stored in %s: %w", location, err)
	}
	for _, output := range in.Outputs {
		if output.URL == "" {
			continue
		}
		if err := p.Remote.CheckUpload(ctx, output.URL); err != nil {
			return fmt.Errorf("the task did not start, since output %q could not be stored at %s: %w", output.Name, output.URL, err)
		}
	}
	return nil
}

// stage writes an input as an archive, whatever it comes from.
func (p Pod) stage(ctx context.Context, store archives, input data.Input, staged string, limits archive.Limits) error {
	switch {
	case input.Archive != "":
		return store.Fetch(ctx, input.Archive, staged)
	case input.Value != nil:
		return createFile(staged, 0o644, func(file *os.File) error { return archive.PackText(file, "value", *input.Value) })
	default:
		return createFile(staged, 0o644, func(file *os.File) error { return p.PackURL(ctx, file, input.URL, limits) })
	}
}

// PackURL writes an archive of the object, folder or page at a URL.
func (p Pod) PackURL(ctx context.Context, w io.Writer, url string, limits archive.Limits) error {
	return p.withScratch(func(scratch *os.Root) error {
		location, _, _ := strings.Cut(url, "?")
		if decoded, err := neturl.PathUnescape(location); err == nil && strings.HasPrefix(url, "http") {
			location = decoded
		}
		name := path.Base(location)
		if err := p.Remote.Download(ctx, url, filepath.Join(scratch.Name(), name)); err != nil {
			return err
		}
		return archive.Pack(w, scratch, name, limits)
	})
}

// withScratch calls use with an empty folder that only this step sees.
func (p Pod) withScratch(use func(*os.Root) error) error {
	dir, err := os.MkdirTemp(p.path(data.PrivateDir), "scratch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	scratch, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer scratch.Close()
	return use(scratch)
}
