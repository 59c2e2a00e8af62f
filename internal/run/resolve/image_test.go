package resolve_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	registryv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/resolve"
)

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// privateRegistry serves a few images to the password "right", and gives its host.
func privateRegistry(t *testing.T) string {
	t.Helper()
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/busy/"):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			images.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()

	image := func(entrypoint ...string) registryv1.Image {
		built, err := mutate.Config(empty.Image, registryv1.Config{Entrypoint: entrypoint, Cmd: []string{"sh"}})
		mustSucceed(t, err)
		return built
	}
	on := func(os, architecture string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: image("for", architecture), Descriptor: registryv1.Descriptor{Platform: &registryv1.Platform{OS: os, Architecture: architecture}}}
	}
	for repository, content := range map[string]remote.Taggable{
		"plain":   image(),
		"tool":    image("tool", "-v"),
		"multi":   mutate.AppendManifests(empty.Index, on("linux", "other"), on("linux", runtime.GOARCH)),
		"foreign": mutate.AppendManifests(empty.Index, on("unknown", "unknown"), on("linux", "other")),
	} {
		reference, err := name.ParseReference(host + "/" + repository)
		mustSucceed(t, err)
		mustSucceed(t, remote.Push(reference, content, remote.WithAuth(&authn.Basic{Username: "user", Password: "right"})))
	}
	return host
}

// credentialsFor serves the Secrets and the service account of the namespace "team", as an API server would.
func credentialsFor(t *testing.T, host string) dynamic.Interface {
	t.Helper()
	mux := http.NewServeMux()
	serve := func(path string, object metav1.Object) {
		mux.HandleFunc("GET /api/v1/namespaces/team/"+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if err := json.NewEncoder(w).Encode(object); err != nil {
				t.Error(err)
			}
		})
	}
	credential := func(host, password string) string {
		return fmt.Sprintf(`{"auths": {%q: {"username": "user", "password": %q}}}`, host, password)
	}
	for secret, config := range map[string]string{
		"right": credential(host, "right"), "wrong": credential(host, "wrong"), "elsewhere": credential("other.example", "right"), "malformed": "{",
	} {
		serve("secrets/"+secret, &corev1.Secret{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			Type:     corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(config)},
		})
	}
	serve("serviceaccounts/robot", &corev1.ServiceAccount{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "right"}},
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	client, err := dynamic.NewForConfig(&rest.Config{Host: server.URL, QPS: -1})
	mustSucceed(t, err)
	return client
}

func TestImageEntrypoint(t *testing.T) {
	const refused, triedAgain = "refused", "tried again"
	host := privateRegistry(t)
	resolver := resolve.Resolver{Handlers: resolve.Shared(), Dynamic: credentialsFor(t, host)}
	run := &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}}
	for _, c := range []struct{ name, image, account, secrets, want string }{
		{name: "an entrypoint", image: "tool", secrets: "right", want: "[tool -v]"},
		{name: "CMD is no entrypoint", image: "plain", secrets: "right", want: "[]"},
		{name: "the service account's secret", image: "tool", account: "robot", want: "[tool -v]"},
		{name: "each secret in turn", image: "tool", secrets: "missing malformed wrong right", want: "[tool -v]"},
		{name: "the controller's platform", image: "multi", secrets: "right", want: "[for " + runtime.GOARCH + "]"},
		{name: "or else the first real one", image: "foreign", secrets: "right", want: "[for other]"},
		{name: "no secret", image: "tool", want: refused},
		{name: "another registry's secret is not sent", image: "tool", secrets: "elsewhere", want: refused},
		{name: "a path is no secret's name", image: "tool", secrets: "../../team/secrets/right", want: refused},
		{name: "no such image", image: "absent", secrets: "right", want: refused},
		{name: "not a reference", image: "Tool::", want: refused},
		{name: "a registry in trouble", image: "busy", secrets: "right", want: triedAgain},
	} {
		t.Run(c.name, func(t *testing.T) {
			image := compile.Image{Reference: host + "/" + c.image, ServiceAccount: c.account, PullSecrets: strings.Fields(c.secrets)}
			answer, err := resolver.Answer(t.Context(), run, compile.ImageLookup.Request(image))
			got := triedAgain
			if kube.IsRefused(err) {
				got = refused
			} else if err == nil {
				var definition struct{ Spec compile.ImageConfig }
				mustSucceed(t, json.Unmarshal(answer, &definition))
				got = fmt.Sprint(definition.Spec.Entrypoint)
			}
			if got != c.want {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
		})
	}
}

func TestPullSecretsAreThoseOfTheRunsNamespace(t *testing.T) {
	host := privateRegistry(t)
	resolver := resolve.Resolver{Handlers: resolve.Shared(), Dynamic: credentialsFor(t, host)}
	request := compile.ImageLookup.Request(compile.Image{Reference: host + "/tool", ServiceAccount: "robot", PullSecrets: []string{"right"}})
	_, err := resolver.Answer(t.Context(), &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}}, request)
	mustSucceed(t, err)
	if _, err := resolver.Answer(t.Context(), &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Namespace: "other"}}, request); !kube.IsRefused(err) {
		t.Errorf("another namespace got %v; want the registry's refusal", err)
	}
}

// askerOf serves handler, and returns a way to ask it for the image "tool".
func askerOf(t *testing.T, handler http.HandlerFunc) (host string, ask func(context.Context) ([]byte, error)) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	host = server.Listener.Addr().String()
	resolver, run := resolve.Resolver{Handlers: resolve.Shared(), Dynamic: credentialsFor(t, host)}, &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}}
	return host, func(ctx context.Context) ([]byte, error) {
		return resolver.Answer(ctx, run, compile.ImageLookup.Request(compile.Image{Reference: host + "/tool"}))
	}
}

func TestASilentRegistryHoldsNoPass(t *testing.T) {
	images, answering := registry.New(registry.Logger(log.New(io.Discard, "", 0))), make(chan struct{})
	host, ask := askerOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/manifests/") {
			<-answering
		}
		images.ServeHTTP(w, r)
	})
	letAnswer := sync.OnceFunc(func() { close(answering) })
	defer letAnswer()
	reference, err := name.ParseReference(host + "/tool")
	mustSucceed(t, err)
	image, err := mutate.Config(empty.Image, registryv1.Config{Entrypoint: []string{"tool"}})
	mustSucceed(t, err)
	mustSucceed(t, remote.Write(reference, image))

	for range 2 {
		pass, end := context.WithTimeout(t.Context(), time.Minute)
		_, err := ask(pass)
		end()
		if err == nil || kube.IsRefused(err) || !strings.Contains(err.Error(), "has not answered yet") {
			t.Fatalf("got %v; want the pass told to come back", err)
		}
	}
	letAnswer()
	var answer []byte
	mustSucceed(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(pass context.Context) (bool, error) {
		answer, err = ask(pass)
		if err != nil && strings.Contains(err.Error(), "has not answered yet") {
			return false, nil
		}
		return true, err
	}))
	if !strings.Contains(string(answer), `"entrypoint":["tool"]`) {
		t.Errorf("got %s; want the entrypoint", answer)
	}
}

func TestWhatAnotherServerSaysStaysOutOfTheError(t *testing.T) {
	const page = `{"internal": "page"}`
	answers := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, page, code) }
	}
	for _, c := range []struct {
		name, want string
		handler    http.HandlerFunc
	}{
		{"a refusal", "403 Forbidden", answers(http.StatusForbidden)},
		{"a failure", "501 Not Implemented", answers(http.StatusNotImplemented)},
		{"no token", "no token", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/token" {
				w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token"`, r.Host))
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprint(w, page)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, ask := askerOf(t, c.handler)
			if _, err := ask(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "internal") {
				t.Errorf("got %v; want %q and nothing of the page", err, c.want)
			}
		})
	}
}
