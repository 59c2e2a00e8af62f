package transfer

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft.dev/weft/internal/agent/protocol"
)

func TestTheRootIsCheckedBeforeTheProgramRuns(t *testing.T) {
	for _, scheme := range []string{"s3", "gs"} {
		server := startFake(t, nil)
		readOnly := func(_ string, r *http.Request) fault {
			if r.Method == http.MethodGet || r.URL.Path == "/token" {
				return nil
			}
			return forbid
		}
		for name, test := range map[string]struct {
			bucket   string
			keys     files
			faultFor func(string, *http.Request) fault
			failure  string
		}{
			"no credentials":    {"b", files{"endpoint": server.URL}, nil, "no credentials"},
			"no such bucket":    {"missing", server.keys(t), nil, "404"},
			"no right to write": {"b", server.keys(t), readOnly, "403"},
			"all is well":       {"b", server.keys(t), nil, ""},
		} {
			t.Run(scheme+" "+name, func(t *testing.T) {
				server.reset(nil, test.faultFor)
				marker := filepath.Join(t.TempDir(), "ran")
				_, _, err := runSteps(t, test.keys, writer(scheme+"://"+test.bucket+"/run", ": >"+marker))
				expect(t, err, test.failure)
				if _, absent := os.Stat(marker); (absent == nil) != (test.failure == "") {
					t.Errorf("the program's marker: %v", absent)
				}
				if objects, _ := server.state(); len(objects) > 0 {
					t.Errorf("the check left %v", objects)
				}
			})
		}
	}
}

func TestARootsQuerySaysWhereItsBucketIs(t *testing.T) {
	ofSecret, ofRoot := startFake(t, nil), startFake(t, nil)
	ofRoot.reset(files{"data": "rows"}, func(_ string, r *http.Request) fault {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/s3/") {
			return forbid
		}
		return nil
	})
	root, connection, err := protocol.ParseRoot("s3://b/team-a?region=eu-west-1&endpoint=" + ofRoot.URL)
	check(t, err)
	in := writer(protocol.Join(root, "run"), `cp "$2" "$0"`)
	in.Command, in.Inputs, in.Connection = append(in.Command, "{{$.inputs.artifacts['data'].path}}"), reader("s3://b/data", "").Inputs, connection
	_, result, err := runSteps(t, ofSecret.keys(t), in)
	check(t, err)
	objects, _ := ofRoot.state()
	if uri := result.Artifacts["model"].Items[0].Fields["uri"].Text; uri != "s3://b/team-a/run/id/model" || objects["team-a/run/id/model"] != "rows" {
		t.Errorf("the URI is %s, and the bucket has %v", uri, objects)
	}
	if _, requests := ofSecret.state(); len(requests) > 0 {
		t.Errorf("the Secret's server got %v", requests)
	}

	in.Inputs = reader("s3://other/data", "").Inputs
	_, _, err = runSteps(t, ofSecret.keys(t), in)
	expect(t, err, "404")
	if _, requests := ofSecret.state(); len(requests) == 0 {
		t.Error("another bucket was not looked for on the Secret's server")
	}
}

func TestAnUploadTakesUpARenewedSecret(t *testing.T) {
	server := startFake(t, nil)
	s := install(t, server.keys(t), writer("s3://b/run", `echo 1 >"$0"`))
	server.reset(nil, func(name string, r *http.Request) fault {
		if !strings.Contains(name, "model") || strings.Contains(r.Header.Get("Authorization"), "Credential=renewed/") {
			return nil
		}
		if err := os.WriteFile(filepath.Join(s.secretDir, "accesskey"), []byte("renewed"), 0o600); err != nil {
			t.Error(err)
		}
		return forbid
	})
	check(t, s.run(t.Context()))
	if objects, _ := server.state(); objects["run/id/model"] != "1\n" {
		t.Errorf("the bucket has %v", objects)
	}
}

func TestFoldersAndObjectsOfOneName(t *testing.T) {
	for name, test := range map[string]struct {
		bucket, want files
		failure      string
	}{
		"an empty object marks a folder": {bucket: files{"data": "", "data/a": "1"}, want: files{"b/data/a": "1"}},
		"a marker hides no object":       {bucket: files{"data": "1", "data/": ""}, want: files{"b/data": "1"}},
		"an empty object":                {bucket: files{"data": ""}, want: files{"b/data": ""}},
		"both have content":              {bucket: files{"data": "1", "data/a": "2"}, failure: "both an object and a folder"},
		"a key with ..":                  {bucket: files{"data/a/../b": "1"}, failure: `".." part`},
	} {
		t.Run(name, func(t *testing.T) {
			server := startFake(t, test.bucket)
			pod, _, err := runSteps(t, server.keys(t), reader("s3://b/data", "true"))
			expect(t, err, test.failure)
			if got := filesIn(t, pod.Root+"/s3"); !maps.Equal(got, test.want) {
				t.Errorf("got %v; want %v", got, test.want)
			}
		})
	}
}

func TestAnEditedInputIsNotUploadedOverItself(t *testing.T) {
	server := startFake(t, files{"data": "1\n2\n"})
	in := writer("s3://b/run", `echo 3 >>"$2"; echo '{"artifacts": {"model": {"artifacts": [{"uri": "s3://b/data"}]}}}' >"$1"`)
	in.Command, in.Inputs = append(in.Command, "{{$.inputs.artifacts['data'].path}}"), reader("s3://b/data", "").Inputs
	_, result, err := runSteps(t, server.keys(t), in)
	check(t, err)
	objects, _ := server.state()
	if uri := result.Artifacts["model"].Items[0].Fields["uri"].Text; objects["data"] != "1\n2\n" || objects[strings.TrimPrefix(uri, "s3://b/")] != "1\n2\n3\n" {
		t.Errorf("the output is %s, and the bucket has %q", uri, objects)
	}
}

func TestLinksAreUploadedAsTheMainStepSawThem(t *testing.T) {
	server, cache := startFake(t, nil), t.TempDir()
	write(t, cache, files{"blob": "weights"})
	s := install(t, server.keys(t), writer("s3://b/run", `mkdir "$0"; ln -s `+cache+`/blob "$0/model.bin"`))
	check(t, s.Run())
	check(t, os.RemoveAll(cache)) // the upload step has another image
	check(t, s.transfer(t.Context(), kfpTask.uploadOutputs))

	// Only the upload step has the Secret, so it follows no link.
	check(t, os.Symlink(filepath.Join(s.secretDir, "secretkey"), s.Path("s3://b/run/id/model/late")))
	expect(t, s.transfer(t.Context(), kfpTask.uploadOutputs), "neither a file nor a folder")
	if objects, _ := server.state(); !maps.Equal(objects, files{"run/id/model/model.bin": "weights"}) {
		t.Errorf("the bucket has %q", objects)
	}
}
