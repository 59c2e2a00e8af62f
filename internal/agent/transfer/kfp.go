package transfer

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path"
	"slices"

	"weft.dev/weft/internal/agent/launcher"
	"weft.dev/weft/internal/agent/protocol"
)

// Download is the download step of a KFP task.
func Download(ctx context.Context, pod launcher.Pod, secretDir string) error {
	return runKFPStep(ctx, pod, secretDir, defaultTiming, kfpTask.downloadInputs)
}

// Upload is the upload step of a KFP task.
func Upload(ctx context.Context, pod launcher.Pod, secretDir string) error {
	return runKFPStep(ctx, pod, secretDir, defaultTiming, kfpTask.uploadOutputs)
}

// kfpTask moves a KFP task's artifacts, which are plain objects at their URIs.
type kfpTask struct {
	*buckets
	pod launcher.Pod
	in  protocol.Instruction
}

func runKFPStep(ctx context.Context, pod launcher.Pod, secretDir string, t timing, step func(kfpTask, context.Context) error) error {
	in, err := pod.Instruction()
	if err != nil {
		return err
	}
	task := kfpTask{newBuckets(secretDir, in.Directory, in.Connection, t), pod, in}
	defer task.close()
	return step(task, ctx)
}

// downloadInputs checks the root, and fetches the spilled values and artifacts that a task reads from object storage.
func (s kfpTask) downloadInputs(ctx context.Context) error {
	if s.in.Uploads() {
		if err := s.checkWritable(ctx, s.in.Base()); err != nil {
			return fmt.Errorf("the task did not start, since its outputs could not be stored under the pipeline root, in %s: %w", s.in.Directory, err)
		}
	}
	if imported := s.in.Import; imported != nil && protocol.IsRemote(imported.URI) {
		return s.download(ctx, imported.URI, s.pod.ArtifactPath(launcher.Imported(*imported)))
	}

	fetched := map[string]bool{}
	fetch := func(uri string) error {
		if !protocol.IsRemote(uri) || fetched[uri] {
			return nil
		}
		fetched[uri] = true
		return s.download(ctx, uri, s.pod.Path(uri))
	}
	inputs, err := s.pod.ReadInputs(s.in.Inputs, fetch)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(inputs.Artifacts)) {
		for _, artifact := range inputs.Artifacts[name] {
			if artifact.InWorkspace() {
				continue
			}
			// An artifact may be metadata alone, as metrics are.
			if err := fetch(artifact.URI); errors.Is(err, errNoObject) {
				log.Printf("input artifact %q has no file at %s", name, artifact.URI)
			} else if err != nil {
				return fmt.Errorf("input artifact %q: %w", name, err)
			}
		}
	}
	return nil
}

// uploadOutputs sends what the launcher listed to object storage.
func (s kfpTask) uploadOutputs(ctx context.Context) error {
	uris, err := s.pod.Uploads()
	if err != nil {
		return err
	}
	for _, uri := range uris {
		if err := s.upload(ctx, uri); err != nil {
			return fmt.Errorf("uploading %s: %w", uri, err)
		}
		log.Printf("uploaded %s", uri)
	}
	return nil
}

func (s kfpTask) upload(ctx context.Context, uri string) error {
	to, err := parseLocation(uri)
	if err != nil {
		return err
	}
	// The user's program created these files, and this step mounts the Secret. os.Root keeps a symlink from pointing at the Secret
	// and getting it uploaded.
	root, err := os.OpenRoot(s.pod.Path(to.scheme + "://"))
	if err != nil {
		return err
	}
	defer root.Close()
	return s.uploadTree(ctx, root.FS(), path.Join(to.bucket, to.key), to)
}
