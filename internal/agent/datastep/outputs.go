package datastep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"unicode/utf8"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/agent/process"
	"weft.dev/weft/internal/core/plan"
)

// Outputs is the step weft-outputs.
func (p Pod) Outputs(ctx context.Context, in data.Instruction) error {
	if err := p.RemoveResultLinks(); err != nil {
		return err
	}
	if err := p.removeOutputResults(in); err != nil {
		return err
	}
	failure := p.firstFailure(in.Steps, len(in.Steps))
	if _, stepFailed := errors.AsType[*process.ExitError](failure); failure != nil && !stepFailed {
		return failure
	}
	large, err := p.collect(ctx, in, failure != nil)
	if err == nil && len(large) > 0 {
		log.Print("waiting for Weft's controller to take the large results")
		err = link.Offer(ctx, p.Socket(), large)
	}
	if failure != nil && err != nil {
		log.Printf("weft: %v", err)
	}
	return cmp.Or(failure, err)
}

// removeOutputResults removes what a step may have written itself. Only the agent says what an output is.
func (p Pod) removeOutputResults(in data.Instruction) error {
	for _, output := range in.Outputs {
		if err := os.RemoveAll(p.path(data.ResultsDir, output.Name)); err != nil {
			return err
		}
	}
	return nil
}

// collect stores the staged outputs, and returns the results that go over the link.
func (p Pod) collect(ctx context.Context, in data.Instruction, failed bool) (map[string]plan.Value, error) {
	large, resultsErr := p.readLargeResults(in)
	if err := cmp.Or(p.saveOutputs(ctx, in, large, failed || resultsErr != nil), resultsErr); err != nil {
		return nil, err
	}
	if size := plan.MapOf(large).Size(); size > in.MaxValueBytes {
		return nil, fmt.Errorf("its large results take %d bytes together, over max-value-bytes (%d); pass some as outputs", size, in.MaxValueBytes)
	}
	return large, nil
}

func (p Pod) readLargeResults(in data.Instruction) (map[string]plan.Value, error) {
	values := map[string]plan.Value{}
	for _, result := range in.LargeResults {
		switch value, err := readResult(p.path(data.ResultsDir, result.Name), result, in.MaxValueBytes); {
		case errors.Is(err, fs.ErrNotExist): // as in Tekton, a step need not write every result
		case err != nil:
			return values, err
		default:
			values[result.Name] = value
		}
	}
	return values, nil
}

func readResult(file string, result data.Result, limit int) (plan.Value, error) {
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return plan.Value{}, err
	case !info.Mode().IsRegular():
		return plan.Value{}, fmt.Errorf("result %q is not a file; write its value there", result.Name)
	case info.Size() > int64(limit):
		return plan.Value{}, tooLarge(result.Name, info.Size(), limit)
	}
	text, err := os.ReadFile(file)
	switch {
	case err != nil:
		return plan.Value{}, fmt.Errorf("result %q: %w", result.Name, err)
	case !utf8.Valid(text):
		return plan.Value{}, fmt.Errorf("result %q is not UTF-8 text; pass binary data in outputs", result.Name)
	case result.Type == "":
		return plan.Text(string(text)), nil
	}
	value, err := plan.Parse(string(text))
	if err != nil || result.Type == data.ResultArray && value.Kind != plan.List || result.Type == data.ResultObject && value.Kind != plan.Map {
		return value, fmt.Errorf("result %q starts with %.40q; write a JSON %s, as its type says", result.Name, text, result.Type)
	}
	return value, nil
}

func tooLarge(result string, size int64, limit int) error {
	return fmt.Errorf("result %q has %d bytes, over max-value-bytes (%d); pass it as a file, in outputs", result, size, limit)
}

// saveOutputs stores what the last step staged. It writes each output's result, or adds it to large.
func (p Pod) saveOutputs(ctx context.Context, in data.Instruction, large map[string]plan.Value, failed bool) error {
	if len(in.Outputs) == 0 {
		return nil
	}
	store, err := p.archivesOf(in)
	if err != nil {
		return err
	}
	for _, output := range in.Outputs {
		if failed && !output.Always {
			continue
		}
		value, err := p.saveOutput(ctx, store, output, in.Limits)
		switch {
		case errors.Is(err, errNotStaged) && failed:
			continue
		case errors.Is(err, errNotStaged) && output.Optional:
			err = nil
		}
		if err == nil && output.Split {
			large[output.Name] = plan.ListOf(value.Items)
		} else if err == nil {
			err = p.writeResult(output.Name, value.Text)
		}
		if err != nil {
			return fmt.Errorf("output %q: %w", output.Name, err)
		}
	}
	return nil
}

var errNotStaged = errors.New("the last step did not pack it")

func (p Pod) saveOutput(ctx context.Context, store archives, output data.Output, limits archive.Limits) (plan.Value, error) {
	dir := p.path(data.StagingDir, stagedOutputs)
	staged, kind := filepath.Join(dir, output.Name), fs.FileMode(0)
	if output.Split {
		kind = fs.ModeDir
	}
	if err := cmp.Or(checkStaged(dir, fs.ModeDir), checkStaged(staged, kind)); err != nil {
		return plan.Value{}, err
	}
	if output.Split {
		return saveEach(ctx, store, staged)
	}
	reference, err := store.Save(ctx, staged)
	if err == nil && output.URL != "" {
		err = p.publish(ctx, staged, output.URL, limits)
	}
	if err == nil {
		log.Printf("stored output %s as %s", output.Name, reference)
	}
	return plan.Text(string(reference)), err
}

// checkStaged makes sure that a staged path is a plain file or folder. The Task's steps, which have all ended, could have
// made it a link to the storage Secret.
func checkStaged(staged string, kind fs.FileMode) error {
	switch info, err := os.Lstat(staged); {
	case errors.Is(err, fs.ErrNotExist):
		return errNotStaged
	case err == nil && info.Mode().Type() != kind:
		return fmt.Errorf("a step changed %s; leave that folder to Weft", data.StagingDir)
	default:
		return err
	}
}

func saveEach(ctx context.Context, store archives, dir string) (plan.Value, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return plan.Value{}, err
	}
	items := make([]plan.Value, len(entries))
	for i, entry := range entries {
		staged := filepath.Join(dir, entry.Name())
		if err := checkStaged(staged, 0); err != nil {
			return plan.Value{}, err
		}
		reference, err := store.Save(ctx, staged)
		if err != nil {
			return plan.Value{}, err
		}
		items[i] = plan.MapOf(map[string]plan.Value{data.SplitName: plan.Text(entry.Name()), data.SplitFiles: plan.Text(string(reference))})
	}
	log.Printf("stored %d archives of output %s", len(items), filepath.Base(dir))
	return plan.ListOf(items), nil
}

func (p Pod) publish(ctx context.Context, staged, url string, limits archive.Limits) error {
	file, err := os.Open(staged)
	if err != nil {
		return err
	}
	defer file.Close()
	return p.UnpackToURL(ctx, file, url, limits)
}

// UnpackToURL stores an archive's content as plain objects. A single file goes under its own name if the URL ends in a slash.
func (p Pod) UnpackToURL(ctx context.Context, content io.Reader, url string, limits archive.Limits) error {
	return p.withScratch(func(scratch *os.Root) error {
		const name = "content"
		dest := name
		if url[len(url)-1] == '/' {
			dest += "/"
		}
		if err := archive.Unpack(content, scratch, dest, limits); err != nil {
			return err
		}
		return p.Remote.Upload(ctx, scratch, name, url)
	})
}
