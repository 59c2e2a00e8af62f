// Package transfer is the storage layer: it reaches buckets, registries and web servers, for Graphs and for KFP. Only the
// larger build of the agent links it, and only steps that Weft adds have the credentials.
package transfer

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/protocol"
)

// remote implements artifactstore.Remote.
type remote struct{ *buckets }

// NewRemote reads its credentials from a mounted Secret. The query of store, if that is a bucket's URL, applies to that bucket.
func NewRemote(secretDir, store string) artifactstore.Remote {
	return newRemote(secretDir, store, defaultTiming)
}

func newRemote(secretDir, store string, t timing) remote {
	root, connection, _ := protocol.ParseRoot(store) // a claim or a registry has no connection
	return remote{newBuckets(secretDir, root, connection, t)}
}

func (r remote) Open(store artifactstore.URL, namespace string) (artifactstore.Backend, error) {
	if store.Scheme == artifactstore.SchemeOCI {
		return newRepository(store, namespace, r.secretDir, r.timing)
	}
	return bucketFolder{r.buckets, location{store.Scheme, store.Host, path.Join(store.Path, artifactstore.Folder(namespace))}}, nil
}

func (r remote) Download(ctx context.Context, url, file string) error {
	if protocol.IsRemote(url) {
		return r.download(ctx, url, file)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	r.timing.setIdleTimeout(transport)
	defer transport.CloseIdleConnections()
	return r.timing.retry(ctx, r.timing.beforeProgram, func() error { return downloadPage(ctx, &http.Client{Transport: transport}, url, file) })
}

// statusError is a web server's answer other than 200.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

func downloadPage(ctx context.Context, client *http.Client, url, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return configError{err}
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("downloading %s: %w", url, statusError(response.StatusCode))
	}
	_, err = saveTo(file, response.Body)
	return err
}

func (r remote) Upload(ctx context.Context, root *os.Root, name, url string) error {
	to, err := parseLocation(url)
	if err == nil {
		err = r.uploadTree(ctx, root.FS(), name, to)
	}
	if err != nil {
		return fmt.Errorf("uploading %s: %w", url, err)
	}
	return nil
}

// CheckUpload writes beside the URL or, if that ends in a slash, beneath it.
func (r remote) CheckUpload(ctx context.Context, url string) error {
	return r.checkWritable(ctx, url[:strings.LastIndex(url, "/")])
}

func (r remote) CountFiles(ctx context.Context, url string) (int, error) {
	folder, err := parseLocation(url)
	if err != nil {
		return 0, err
	}
	objects, err := r.list(ctx, folder, folder.key+"/")
	// Some servers list a folder as an object.
	return len(slices.DeleteFunc(objects, func(o object) bool { return strings.HasSuffix(o.key, "/") })), err
}
