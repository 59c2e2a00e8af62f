package datastep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/data"
)

// A worker's calls run beside each other's transfers, so a sidecar has the store. It takes requests over HTTP on a unix
// socket. A task can send those too, so it only fetches and saves archives by digest, and opens no path that it is given.

func (p Pod) storeSocket() string { return p.path(data.StoreSocketDir, "store") }

// ServeStore is a worker's sidecar. It ends with ctx.
func (p Pod) ServeStore(ctx context.Context, in data.Instruction) error {
	store, err := p.openStore(in.Store, in.Namespace)
	if err != nil {
		return err
	}
	listener, err := net.Listen("unix", p.storeSocket())
	if err != nil {
		return err
	}
	var writable atomic.Bool
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(w http.ResponseWriter, r *http.Request, staged string) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := p.withScratch(func(scratch *os.Root) error { return serve(w, r, filepath.Join(scratch.Name(), "archive")) }); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	handle("GET /writable", func(_ http.ResponseWriter, r *http.Request, _ string) (err error) {
		if !writable.Load() {
			err = store.CheckWritable(r.Context())
			writable.Store(err == nil)
		}
		return err
	})
	handle("GET /archives/{digest}", func(w http.ResponseWriter, r *http.Request, staged string) error {
		reference, valid := archive.FromHex(r.PathValue("digest"))
		if !valid {
			return errors.New("that is no digest")
		}
		err := store.Fetch(r.Context(), reference, staged)
		if err == nil {
			http.ServeFile(w, r, staged)
		}
		return err
	})
	handle("POST /archives", func(w http.ResponseWriter, r *http.Request, staged string) error {
		if err := saveTo(staged, 0o644, r.Body); err != nil {
			return err
		}
		reference, err := store.Save(r.Context(), staged)
		if err == nil {
			_, err = io.WriteString(w, string(reference))
		}
		return err
	})
	server := &http.Server{Handler: mux}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// WithSidecar returns the pod of a worker, which reaches its store through the sidecar.
func (p Pod) WithSidecar() Pod {
	p.sidecar = &sidecarStore{http.Client{Transport: &http.Transport{DialContext: p.dialSidecar}}}
	return p
}

// dialSidecar waits a little, since Tekton starts the steps once the sidecar's container runs.
func (p Pod) dialSidecar(ctx context.Context, _, _ string) (net.Conn, error) {
	const patience, interval = 30 * time.Second, 20 * time.Millisecond
	for deadline := time.Now().Add(patience); ; time.Sleep(interval) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", p.storeSocket())
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// ErrNoSidecar means that a worker can pass no more files, as when its sidecar ran out of memory.
var ErrNoSidecar = errors.New("the worker's sidecar does not answer")

// sidecarStore implements archives.
type sidecarStore struct{ client http.Client }

func (s *sidecarStore) CheckWritable(ctx context.Context) error {
	return s.call(ctx, http.MethodGet, "/writable", nil, func(io.Reader) error { return nil })
}

func (s *sidecarStore) Fetch(ctx context.Context, reference archive.Reference, file string) error {
	return s.call(ctx, http.MethodGet, "/archives/"+reference.Hex(), nil, func(content io.Reader) error { return saveTo(file, 0o644, content) })
}

func (s *sidecarStore) Save(ctx context.Context, file string) (reference archive.Reference, _ error) {
	content, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	err = s.call(ctx, http.MethodPost, "/archives", content, func(answer io.Reader) error {
		text, err := io.ReadAll(answer)
		reference = archive.Reference(text)
		return err
	})
	return reference, err
}

func (s *sidecarStore) call(ctx context.Context, method, path string, body io.Reader, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+data.StoreSidecar+path, body)
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoSidecar, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	message, _ := io.ReadAll(response.Body) // a part of it will do
	return errors.New(strings.TrimSpace(string(message)))
}
