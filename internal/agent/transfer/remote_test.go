package transfer

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
)

func remoteWith(t *testing.T, keys files, store string) remote {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, keys)
	return newRemote(dir, store, testTiming)
}

func storeAt(t *testing.T, url, namespace string, keys files) *artifactstore.Store {
	t.Helper()
	store, err := artifactstore.Open(url, namespace, "", remoteWith(t, keys, url))
	check(t, err)
	return store
}

// testStore is what every kind of store must do.
func testStore(t *testing.T, url string, keys files) {
	t.Helper()
	ctx, dir, own, other := t.Context(), t.TempDir(), storeAt(t, url, "team", keys), storeAt(t, url, "team-b", keys)
	write(t, dir, files{"kept": strings.Repeat("kept", 3<<20), "unused": "unused"})
	check(t, own.CheckWritable(ctx))
	save := func(store *artifactstore.Store, name string) archive.Reference {
		reference, err := store.Save(ctx, filepath.Join(dir, name))
		check(t, err)
		return reference
	}
	expectHas := func(store *artifactstore.Store, reference archive.Reference, want bool) {
		t.Helper()
		if has, err := store.Has(ctx, reference); has != want || err != nil {
			t.Errorf("Has gave %t, %v; want %t", has, err, want)
		}
	}
	kept, unused := save(own, "kept"), save(own, "unused")
	save(own, "unused")
	save(other, "unused")
	check(t, own.Fetch(ctx, kept, filepath.Join(dir, "copy")))
	expectHas(other, kept, false)
	expect(t, other.Fetch(ctx, kept, filepath.Join(dir, "copy")), "has expired")

	for want, before := range []time.Duration{-time.Hour, time.Hour} {
		pruned, err := own.Prune(ctx, artifactstore.PruneOptions{Keep: []archive.Reference{kept}, Before: time.Now().Add(before)}, filepath.Join(dir, "scratch"))
		if err != nil || len(pruned) != want {
			t.Errorf("pruned %v, %v; want %d", pruned, err, want)
		}
	}
	expectHas(own, kept, true)
	expectHas(own, unused, false)
	expectHas(other, unused, true)
}

func TestAStoreInARegistry(t *testing.T) {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "weft" || password != "sesame" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	url, prefix := "oci://"+host+"/artifacts?disable_https=true", keyPrefix(host)
	testStore(t, url, files{prefix + "username": "weft", prefix + "password": "sesame"})
	expect(t, storeAt(t, url, "team", files{"username": "weft", "password": "sesame"}).CheckWritable(t.Context()), "check the keys "+prefix+"username")
}

func TestAStoreOnGCS(t *testing.T) {
	if os.Getenv("WEFT_BIN") == "" {
		t.Skip("WEFT_BIN is not set; make test-storage fetches a GCS emulator and sets it")
	}
	port, data := strconv.Itoa(freePorts(t, 1)[0]), t.TempDir()
	host := "127.0.0.1:" + port
	check(t, os.Mkdir(filepath.Join(data, bucketName), 0o700))
	server := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("WEFT_BIN"), "fake-gcs-server"),
		"-scheme=http", "-host=127.0.0.1", "-port="+port, "-public-host="+host, "-external-url=http://"+host, "-backend=memory", "-data="+data)
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	t.Setenv("STORAGE_EMULATOR_HOST", "http://"+host)

	url, keys := "gs://"+bucketName+"/ci", files{"credentials": anonymous}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && storeAt(t, url, "team", keys).CheckWritable(t.Context()) != nil; {
		time.Sleep(100 * time.Millisecond)
	}
	testStore(t, url, keys)
}

func TestEachBucketMayHaveItsOwnKeys(t *testing.T) {
	shared, own := startFake(t, nil), startFake(t, nil)
	own.reset(files{"data": "rows"}, func(_ string, r *http.Request) fault {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=own/") || r.Header.Get("X-Amz-Security-Token") != "" {
			return forbid
		}
		return nil
	})
	keys := files{"endpoint": shared.URL, "accesskey": "weft", "secretkey": "s", "sessiontoken": "t", "b.endpoint": own.URL, "b.accesskey": "own", "b.secretkey": "s"}
	check(t, remoteWith(t, keys, "").Download(t.Context(), "s3://b/data", filepath.Join(t.TempDir(), "data")))
	if _, requests := shared.state(); len(requests) > 0 {
		t.Errorf("the other server got %q", requests)
	}
}

func TestAStoreThatFailsAfterTheWorkIsTriedAgain(t *testing.T) {
	server, dir, refusals := startFake(t, nil), t.TempDir(), uint(0)
	server.reset(nil, func(_ string, r *http.Request) fault {
		if refusals++; r.Method == http.MethodPut && refusals < testTiming.afterProgram.maxTries {
			return forbid
		}
		return nil
	})
	write(t, dir, files{"archive": "work"})
	reference, err := storeAt(t, "s3://b", "team", server.keys(t)).Save(t.Context(), filepath.Join(dir, "archive"))
	if objects, _ := server.state(); err != nil || objects["team/sha256/"+reference.Hex()+".tar.gz"] != "work" {
		t.Errorf("got %v, and the bucket has %v", err, objects)
	}
}

func TestAPageIsWholeOrFails(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "4")
		switch {
		case r.URL.Path == "/missing":
			w.WriteHeader(http.StatusNotFound)
		case r.URL.Path == "/short" || requests.Add(1) == 1:
			fmt.Fprint(w, "ro")
		default:
			fmt.Fprint(w, "rows")
		}
	}))
	defer server.Close()
	for path, failure := range map[string]string{"/missing": "404 Not Found", "/short": "unexpected EOF", "/flaky": ""} {
		file := filepath.Join(t.TempDir(), "page")
		expect(t, remoteWith(t, nil, "").Download(t.Context(), server.URL+path, file), failure)
		if content, _ := os.ReadFile(file); failure == "" && string(content) != "rows" {
			t.Errorf("%s gave %q", path, content)
		}
	}
}
