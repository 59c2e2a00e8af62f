package datastep

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/helper"
)

// Serve answers one request of the CLI, in a helper pod.
func (p Pod) Serve(ctx context.Context, in io.Reader, out io.Writer, remoteFor func(store string) artifactstore.Remote) error {
	input := bufio.NewReader(in)
	line, err := input.ReadBytes('\n')
	var request helper.Request
	if err == nil {
		err = json.Unmarshal(line, &request)
	}
	if err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	p.Remote = remoteFor(request.Store)
	return p.withScratch(func(scratch *os.Root) error {
		staged := filepath.Join(scratch.Name(), "archive")
		var response helper.Response
		switch {
		case request.Get != nil:
			return p.serveGet(ctx, request, staged, out)
		case request.Put != nil:
			err = p.servePut(ctx, request, staged, input)
		case request.Prune != nil:
			response.Pruned, err = p.servePrune(ctx, request, staged)
		default:
			err = errors.New("the agent does not know this request; use the CLI of the release that is installed")
		}
		if err != nil {
			return err
		}
		return json.NewEncoder(out).Encode(response)
	})
}

func (p Pod) serveGet(ctx context.Context, request helper.Request, staged string, out io.Writer) error {
	if err := p.stageLocation(ctx, request, staged); err != nil {
		return err
	}
	file, err := os.Open(staged)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = json.NewEncoder(out).Encode(helper.Response{Size: info.Size()})
	}
	if err == nil {
		_, err = io.Copy(out, file)
	}
	return err
}

func (p Pod) stageLocation(ctx context.Context, request helper.Request, staged string) error {
	url := request.Get.URL
	if url == "" {
		store, err := p.openStore(request.Store, request.Namespace)
		if err != nil {
			return err
		}
		return store.Fetch(ctx, request.Get.Reference, staged)
	}
	return createFile(staged, 0o600, func(file *os.File) error {
		if !artifactstore.IsClaimURL(url) {
			return p.PackURL(ctx, file, url, request.Limits)
		}
		return p.withClaim(url, func(claim *os.Root, name string) error {
			err := archive.Pack(file, claim, path.Clean(name), request.Limits)
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("there is no file at %s", url)
			}
			return err
		})
	})
}

func (p Pod) servePut(ctx context.Context, request helper.Request, staged string, content io.Reader) error {
	file, err := os.Create(staged)
	if err != nil {
		return err
	}
	defer file.Close()
	switch received, err := archive.Digest(io.TeeReader(io.LimitReader(content, request.Size), file)); {
	case err != nil:
		return err
	case received != request.Put.Reference:
		return errors.New("the files were cut short or changed on their way; try again")
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	switch url := request.Put.URL; {
	case artifactstore.IsClaimURL(url):
		return p.withClaim(url, func(claim *os.Root, name string) error { return archive.Unpack(file, claim, name, request.Limits) })
	case url != "":
		return p.UnpackToURL(ctx, file, url, request.Limits)
	}
	store, err := p.openStore(request.Store, request.Namespace)
	if err == nil {
		err = store.CheckWritable(ctx)
	}
	if err == nil {
		_, err = store.Save(ctx, staged)
	}
	return err
}

func (p Pod) servePrune(ctx context.Context, request helper.Request, scratch string) ([]artifactstore.Pruned, error) {
	store, err := p.openStore(request.Store, request.Namespace)
	if err != nil {
		return nil, err
	}
	pruned, err := store.Prune(ctx, *request.Prune, scratch)
	if err != nil {
		err = fmt.Errorf("after %d archives: %w", len(pruned), err)
	}
	return pruned, err
}

// withClaim calls use with the mounted claim, and the path that a claim:// URL names on it.
func (p Pod) withClaim(url string, use func(claim *os.Root, name string) error) error {
	_, name, _ := strings.Cut(strings.TrimPrefix(url, artifactstore.SchemeClaim+"://"), "/")
	claim, err := os.OpenRoot(p.path(artifactstore.ClaimDir))
	if err != nil {
		return err
	}
	defer claim.Close()
	return use(claim, name)
}
