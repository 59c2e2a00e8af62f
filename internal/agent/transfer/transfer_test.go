package transfer

import (
	"context"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/launcher"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// TestMain keeps the SDKs from a metadata address, even if a fault should make them look for credentials.
func TestMain(m *testing.M) {
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("GCE_METADATA_HOST", "127.0.0.1:0")
	os.Exit(m.Run())
}

var testTiming = timing{
	initialBackoff: 10 * time.Microsecond, idleTimeout: time.Minute, chunkRetryDeadline: 50 * time.Millisecond,
	beforeProgram: retryPolicy{maxTries: 2}, afterProgram: retryPolicy{maxTries: 3, retryRejections: defaultTiming.afterProgram.retryRejections},
}

// steps are those that a pod would have after install.
type steps struct {
	launcher.Pod
	in        protocol.Instruction
	secretDir string
	timing    timing
}

func install(t *testing.T, keys map[string]string, in protocol.Instruction) steps {
	t.Helper()
	s := steps{Pod: launcher.Pod{SharedDir: t.TempDir(), ResultFile: filepath.Join(t.TempDir(), "outputs")}, in: in, secretDir: t.TempDir(), timing: testTiming}
	write(t, s.secretDir, keys)
	parts, err := in.Encode()
	check(t, err)
	check(t, s.Install("id", parts))
	return s.onNewDisk(t)
}

func (s steps) onNewDisk(t *testing.T) steps {
	t.Helper()
	s.Root = t.TempDir()
	for _, dir := range s.in.StoreDirs() {
		check(t, os.Mkdir(s.Root+dir, 0o777))
	}
	return s
}

func (s steps) transfer(ctx context.Context, step func(kfpTask, context.Context) error) error {
	return runKFPStep(ctx, s.Pod, s.secretDir, s.timing, step)
}

func (s steps) run(ctx context.Context) error {
	err := s.transfer(ctx, kfpTask.downloadInputs)
	if err == nil {
		err = s.Run()
	}
	if err == nil && s.in.Uploads() {
		err = s.transfer(ctx, kfpTask.uploadOutputs)
	}
	return err
}

func runSteps(t *testing.T, keys map[string]string, in protocol.Instruction) (launcher.Pod, protocol.Result, error) {
	t.Helper()
	s := install(t, keys, in)
	if err := s.run(t.Context()); err != nil {
		return s.Pod, protocol.Result{}, err
	}
	text, err := os.ReadFile(s.ResultFile)
	check(t, err)
	result, err := protocol.ParseResult(string(text), in.Outputs)
	return s.Pod, result, err
}

// reader runs a script with an input artifact's path as $0.
func reader(uri, script string) protocol.Instruction {
	return protocol.Instruction{
		Command:   []string{"sh", "-ec", script, "{{$.inputs.artifacts['data'].path}}"},
		Directory: "/unused",
		Inputs:    protocol.Inputs{Artifacts: map[string]plan.Value{"data": protocol.ChannelOf([]protocol.Artifact{{URI: uri}})}},
	}
}

// writer runs a script with an output artifact's path as $0, and the executor output file as $1.
func writer(directory, script string) protocol.Instruction {
	return protocol.Instruction{
		Command:   []string{"sh", "-ec", script, "{{$.outputs.artifacts['model'].path}}", "{{$.outputs.output_file}}"},
		Directory: directory,
		Outputs:   protocol.Outputs{Artifacts: map[string]protocol.Channel{"model": {}}},
	}
}

func importer(uri string) protocol.Instruction {
	return protocol.Instruction{
		Import: &protocol.Artifact{URI: uri}, Directory: "/unused",
		Outputs: protocol.Outputs{Artifacts: map[string]protocol.Channel{"artifact": {}}},
	}
}

func TestObjectStorage(t *testing.T) {
	s := startServer(t)
	for _, scheme := range []string{"s3", "minio"} {
		t.Run(scheme+" carries outputs to a consumer", func(t *testing.T) { testRoundTrip(t, s, scheme) })
	}
	t.Run("a program may choose its own URI", func(t *testing.T) {
		_, _, err := runSteps(t, s.keys(), writer("s3://pipelines/chosen",
			`printf v2 >"$0.tmp"; echo '{"artifacts": {"model": {"artifacts": [{"uri": "s3://pipelines/latest", "custom_path": "'"$0.tmp"'"}]}}}' >"$1"`))
		check(t, err)
		if content, err := s.bucket.ReadAll(t.Context(), "latest"); string(content) != "v2" {
			t.Errorf("the object holds %q: %v", content, err)
		}
	})
	t.Run("an importer fills the workspace", func(t *testing.T) {
		pod, _, err := runSteps(t, s.keys(), importer("s3://pipelines/ready"))
		check(t, err)
		if content, err := os.ReadFile(pod.Root + "/kfp-workspace/.artifacts/s3/pipelines/ready"); string(content) != "yes" {
			t.Errorf("the workspace holds %q: %v", content, err)
		}
	})
	t.Run("access", func(t *testing.T) { testAccess(t, s) })
	t.Run("a store of archives", func(t *testing.T) { testStore(t, "s3://pipelines/ci", s.keys()) })
}

func testRoundTrip(t *testing.T, s server, scheme string) {
	t.Helper()
	producer := writer(scheme+"://pipelines/"+scheme+"/train", `
		mkdir -p "$0/deep/er"; seq 1500000 >"$0/deep/er/many parts"; : >"$0/empty"; ln -s deep "$0/link"
		echo neighbour >"$0-2"
		echo '{"parameterValues": {"losses": ['"$(seq -s, 2000)"']}}' >"$1"`)
	producer.Outputs.Parameters = map[string]kfpvalue.Type{"losses": kfpvalue.List}
	producer.Outputs.Artifacts["model-2"] = protocol.Channel{}
	producer.Outputs.Artifacts["metrics"] = protocol.Channel{}
	_, produced, err := runSteps(t, s.keys(), producer)
	check(t, err)
	if content, err := s.bucket.ReadAll(t.Context(), scheme+"/train/id/model-2"); string(content) != "neighbour\n" {
		t.Errorf("the object holds %q: %v", content, err)
	}

	_, consumed, err := runSteps(t, s.keys(), protocol.Instruction{
		Command: []string{
			"sh", "-ec", `exec >"$4"; cd "$0"; seq 1500000 | cmp - "link/er/many parts"; echo *; cat "$1"; [ ! -e "$2" ]; echo "${3##*,}"`,
			"{{$.inputs.artifacts['model'].path}}", "{{$.inputs.artifacts['model-2'].path}}", "{{$.inputs.artifacts['metrics'].path}}",
			"{{$.inputs.parameters['losses']}}", "{{$.outputs.parameters['seen'].output_file}}",
		},
		Directory: scheme + "://pipelines/score",
		Inputs:    protocol.Inputs{Parameters: produced.Parameters, Artifacts: produced.Artifacts},
		Outputs:   protocol.Outputs{Parameters: map[string]kfpvalue.Type{"seen": kfpvalue.String}},
	})
	check(t, err)
	if got, want := consumed.Parameters["seen"].Text, "deep empty link\nneighbour\n2000]\n"; got != want {
		t.Errorf("the consumer saw %q; want %q", got, want)
	}
}

func testAccess(t *testing.T, s server) {
	t.Helper()
	backend, err := url.Parse(s.endpoint)
	check(t, err)
	secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(backend))
	defer secure.Close()
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	t.Setenv("AWS_ACCESS_KEY_ID", "weft")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "weft-secret")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_PROFILE", "")

	type keys = map[string]string
	read, upload := reader("s3://pipelines/ready", `grep -q yes "$0"`), writer("s3://pipelines/access", `echo >"$0"`)
	for name, test := range map[string]struct {
		keys    keys
		in      protocol.Instruction
		failure string
	}{
		"a private authority":             {keys{"endpoint": secure.URL, "ca.crt": authority}, read, ""},
		"an unknown authority":            {keys{"endpoint": secure.URL}, read, "certificate"},
		"the pod's identity":              {keys{"accesskey": "", "secretkey": "", "credentials": "pod"}, upload, ""},
		"an identity not asked for":       {keys{"accesskey": "", "secretkey": ""}, upload, "no credentials"},
		"a public object":                 {keys{"accesskey": "", "secretkey": "", "credentials": "anonymous"}, read, ""},
		"an anonymous upload":             {keys{"accesskey": "", "secretkey": "", "credentials": "anonymous"}, upload, "AccessDenied"},
		"a wrong key":                     {keys{"secretkey": "wrong"}, read, "SignatureDoesNotMatch"},
		"no such bucket":                  {nil, reader("s3://missing/data", "true"), "NoSuchBucket"},
		"an import of nothing":            {nil, importer("s3://pipelines/missing"), "no such object"},
		"a root with no bucket":           {nil, writer("s3://no_such/run", "true"), "did not start"},
		"a folder that may not be listed": {keys{"accesskey": "", "secretkey": "", "credentials": "anonymous"}, reader("s3://pipelines/s3/train/id/model", "true"), "AccessDenied"},
	} {
		t.Run(name, func(t *testing.T) {
			given := s.keys()
			maps.Copy(given, test.keys)
			_, _, err := runSteps(t, given, test.in)
			expect(t, err, test.failure)
		})
	}
}

// Each of these fails before there is a client, so none needs a server.
func TestRefusals(t *testing.T) {
	type keys = map[string]string
	for name, test := range map[string]struct {
		uri     string
		keys    keys
		failure string
	}{
		"s3 with no Secret":    {"s3://b/k", nil, "accesskey and secretkey"},
		"gs with no Secret":    {"gs://b/k", nil, "the key gcs-key.json"},
		"minio with no Secret": {"minio://b/k", nil, "needs the key endpoint"},
		"a broken Google key":  {"gs://b/k", keys{"gcs-key.json": "{}"}, "not a service account's key"},
		"half a key":           {"s3://b/k", keys{"accesskey": "a"}, "both accesskey and secretkey"},
		"unknown credentials":  {"s3://b/k", keys{"credentials": "node"}, "must be pod or anonymous"},
		"no scheme":            {"s3://b/k", keys{"credentials": "anonymous", "endpoint": "127.0.0.1:0"}, "starts with http://"},
		"a broken authority":   {"s3://b/k", keys{"credentials": "anonymous", "endpoint": "https://127.0.0.1:0", "ca.crt": "x"}, "no PEM"},
		"a key with ..":        {"s3://b/../../k", nil, `".." part`},
		"no bucket":            {"s3://", nil, "a bucket"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := runSteps(t, test.keys, reader(test.uri, "true"))
			expect(t, err, test.failure)
		})
	}
}

func expect(t *testing.T, err error, failure string) {
	t.Helper()
	if (err == nil) != (failure == "") || err != nil && !strings.Contains(err.Error(), failure) {
		t.Errorf("got %v; want a failure of %q", err, failure)
	}
}
