package resolve_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/resolve"
)

func digestOf(t *testing.T, client dynamic.Interface, request plan.Request) (digest compile.Digest) {
	t.Helper()
	answer, err := resolve.Resolver{Handlers: resolve.Shared(), Dynamic: client}.Answer(t.Context(), &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}}, request)
	mustSucceed(t, err)
	mustSucceed(t, json.Unmarshal(answer, &digest))
	return digest
}

func TestImageDigest(t *testing.T) {
	host := privateRegistry(t)
	client, seen := credentialsFor(t, host), map[string]bool{}
	for _, c := range []struct {
		image, secrets string
		known          bool
	}{{"tool", "wrong right", true}, {"multi", "right", true}, {"tool", "", false}, {"absent", "right", false}, {"busy", "right", false}, {"Tool::", "", false}} {
		found := digestOf(t, client, compile.ImageDigestLookup.Request(compile.Image{Reference: host + "/" + c.image, PullSecrets: strings.Fields(c.secrets)}))
		if strings.HasPrefix(found.Digest, "sha256:") != c.known || found.Unreadable == c.known || c.known && seen[found.Digest] {
			t.Errorf("%s with %q gives %+v", c.image, c.secrets, found)
		}
		seen[found.Digest] = true
	}
}

func TestWhatIsForbiddenIsUnreadable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A registry with one public image, and an API server that allows nothing.
		if !strings.HasPrefix(r.URL.Path, "/v2/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		w.Header().Set("Content-Length", "0")
		w.Header().Set("Docker-Content-Digest", "sha256:"+strings.Repeat("a", 64))
	}))
	t.Cleanup(server.Close)
	client, err := dynamic.NewForConfig(&rest.Config{Host: server.URL})
	mustSucceed(t, err)
	for _, request := range []plan.Request{
		compile.ConfigMapDigestLookup.Request(compile.ConfigMapKeys{Name: "settings"}), compile.SnapshotLookup(compile.KindStepAction).Request("build"),
	} {
		if !digestOf(t, client, request).Unreadable {
			t.Errorf("%+v reads as absent", request)
		}
	}
	if digestOf(t, client, compile.ImageDigestLookup.Request(compile.Image{Reference: server.Listener.Addr().String() + "/public"})).Digest == "" {
		t.Error("a public image has no digest where pull secrets cannot be read")
	}
}
