package protocol_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestInstructionSurvivesAsArguments(t *testing.T) {
	want := protocol.Instruction{
		Command: []string{"echo", "$(params.x) $(HOME) $$", noise(300 << 10)},
		Env:     []kfpvalue.EnvVar{{Name: "PRICE", Value: "$$5"}},
		Inputs:  protocol.Inputs{Parameters: map[string]plan.Value{"rate": {Kind: plan.Literal, Text: "3.0"}}},
	}
	parts, err := want.Encode()
	if err != nil {
		t.Fatal(err)
	}
	for i, part := range parts {
		if len(part) >= 128<<10 || !regexp.MustCompile(`^[A-Za-z0-9+/=]+$`).MatchString(part) {
			t.Errorf("part %d, of %d bytes, is too long or is not base64", i, len(part))
		}
	}
	got, err := protocol.Decode(parts)
	if err != nil || !cmp.Equal(want, got) {
		t.Errorf("the instruction changed on its way; error: %v", err)
	}
	if _, err := protocol.Decode(parts[:1]); err == nil {
		t.Error("an instruction that lacks a part was decoded")
	}
	if _, err := (protocol.Instruction{Command: []string{noise(1 << 20)}}).Encode(); err == nil {
		t.Error("an instruction too large for a TaskRun was encoded")
	}
}

func TestExpand(t *testing.T) {
	values := map[string]string{"a": "1", "b": "{{$.inputs.parameters['a']}}", "odd }} name": "2"}
	context := protocol.Context{JobName: "nightly", Created: time.Date(2026, 3, 1, 9, 0, 0, 0, time.FixedZone("", 3600))}
	lookup := func(p protocol.Placeholder) (string, bool, error) {
		if name, ok := p.InputParameter(); ok {
			if name == "broken" {
				return "", false, errors.ErrUnsupported
			}
			value, known := values[name]
			return value, known, nil
		}
		text, known := context.Lookup(p)
		return text, known, nil
	}
	if _, err := protocol.Expand("{{$.inputs.parameters['broken']}}", lookup); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("the lookup's error became %v", err)
	}
	for name, test := range map[string]struct{ text, want string }{
		"inside text":      {"x={{$.inputs.parameters['a']}}/{{$.pipeline_job_name}}.", "x=1/nightly."},
		"double quotes":    {`{{$.inputs.parameters["a"]}}`, "1"},
		"one pass":         {"{{$.inputs.parameters['b']}}", values["b"]},
		"braces in a name": {"{{$.inputs.parameters['odd }} name']}}", "2"},
		"inside braces":    {"{{{$.inputs.parameters['a']}}}", "{1}"},
		"unknown":          {"{{$.json_escape[1]}} {{$.other}}", "{{$.json_escape[1]}} {{$.other}}"},
		"after a broken":   {"{{$.inputs {{$.workspace_path}} {{$['", "{{$.inputs /kfp-workspace {{$['"},
		"times are UTC":    {"{{$.pipeline_job_schedule_time_utc}}", "2026-03-01T08:00:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := protocol.Expand(test.text, lookup); got != test.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, test.want)
			}
		})
	}
}

func TestPath(t *testing.T) {
	for uri, want := range map[string]string{
		"gs://b/k": "/gcs/b/k", "s3://b/k": "/s3/b/k", "minio://b/k": "/minio/b/k",
		"oci://a/b:1": "/oci/a_b:1/models", "/data/k": "/data/k", "https://host/k": "https://host/k", "s3": "s3",
	} {
		if got := protocol.Path(uri); got != want {
			t.Errorf("%s is at %s; want %s", uri, got, want)
		}
	}
}

func TestTransferSteps(t *testing.T) {
	input := func(items ...plan.Value) protocol.Inputs {
		return protocol.Inputs{Artifacts: map[string]plan.Value{"data": plan.ListOf(items)}}
	}
	spilled := func(uri string) protocol.Inputs {
		return protocol.Inputs{Parameters: map[string]plan.Value{"p": plan.ListOf([]plan.Value{protocol.Spilled(uri)})}}
	}
	inWorkspace := map[string]plan.Value{protocol.InWorkspaceKey: {Kind: plan.Literal, Text: "true"}}
	output := protocol.Outputs{Parameters: map[string]kfpvalue.Type{"n": kfpvalue.Integer}}
	for name, test := range map[string]struct {
		in                         protocol.Instruction
		downloads, uploads, mounts bool
	}{
		"all on a volume":  {in: protocol.Instruction{Directory: "/data", Inputs: spilled("/data/p"), Outputs: output}},
		"remote artifact":  {protocol.Instruction{Inputs: input(protocol.Artifact{URI: "gs://b/k"}.Value())}, true, false, true},
		"already imported": {in: protocol.Instruction{Inputs: input(protocol.Artifact{URI: "gs://b/k", Metadata: inWorkspace}.Value())}},
		"spilled channel":  {protocol.Instruction{Inputs: input(protocol.Spilled("s3://b/k"))}, true, false, true},
		"spilled item":     {protocol.Instruction{Inputs: spilled("s3://b/p")}, true, false, true},
		"import":           {protocol.Instruction{Import: &protocol.Artifact{URI: "minio://b/k"}}, true, false, true},
		"remote root":      {protocol.Instruction{Directory: "s3://b", Outputs: output}, false, true, true},
		"nothing to send":  {protocol.Instruction{Directory: "s3://b"}, false, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			got := []bool{test.in.Downloads(), test.in.Uploads(), len(test.in.StoreDirs()) > 0}
			if want := []bool{test.downloads, test.uploads, test.mounts}; !cmp.Equal(got, want) {
				t.Errorf("downloads, uploads and mounts are %v; want %v", got, want)
			}
		})
	}
}

// restore reads spilled values back, as a consumer does.
func restore(v plan.Value, spills map[string]plan.Value) plan.Value {
	if protocol.IsSpilled(v) {
		return spills[protocol.SpilledURI(v)]
	}
	if len(v.Items) == 1 && protocol.IsSpilled(v.Items[0]) {
		return restore(v.Items[0], spills)
	}
	for i, item := range v.Items {
		v.Items[i] = restore(item, spills)
	}
	for key, field := range v.Fields {
		v.Fields[key] = restore(field, spills)
	}
	return v
}

func TestNoOutputIsLostAtAnyLimit(t *testing.T) {
	in := protocol.Instruction{Directory: "s3://bucket/run/task", ID: "id", Outputs: protocol.Outputs{
		Parameters: map[string]kfpvalue.Type{},
		Artifacts:  map[string]protocol.Channel{"moved": {}, "shards": {IsList: true}, "none": {IsList: true}},
	}}
	parameters := map[string]plan.Value{}
	artifacts := map[string][]protocol.Artifact{"moved": {{Name: "moved", URI: "s3://elsewhere/" + noise(200)}}, "none": {}}
	for i := range 20 {
		name := fmt.Sprint("out/", i)
		metadata := map[string]plan.Value{"note": plan.Text(strings.Repeat("<", i*i))}
		in.Outputs.Parameters[name], parameters[name] = kfpvalue.String, plan.Text(strings.Repeat(`"`, i*i))
		in.Outputs.Artifacts[name] = protocol.Channel{}
		artifacts[name] = []protocol.Artifact{{Name: name, URI: protocol.Join(in.Base(), name), Metadata: metadata}}
		artifacts["shards"] = append(artifacts["shards"], protocol.Artifact{Name: name, URI: "s3://shards/" + name, Metadata: metadata})
	}
	for _, limit := range []int{100, 300, 1500, 4000, 10_000, 100_000} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			in.InlineLimit = limit
			packed, err := in.Pack(parameters, artifacts, 0)
			if err != nil {
				t.Fatal(err)
			}
			if stored, _ := json.Marshal(packed.Result); len(stored) > limit {
				t.Errorf("the result takes %d bytes", len(stored))
			}
			if roomy := limit == 100_000; roomy != (len(packed.Spills) == 0) {
				t.Errorf("%d values were spilled", len(packed.Spills))
			}
			result, err := protocol.ParseResult(packed.Result, in.Outputs)
			if err != nil {
				t.Fatal(err)
			}
			if limit > 100 && protocol.IsSpilled(result.Parameters["out/1"]) {
				t.Error("a small parameter was spilled")
			}
			for name, want := range parameters {
				if got := restore(result.Parameters[name], packed.Spills); got.JSON() != want.JSON() {
					t.Errorf("parameter %s is %s; want %s", name, got, want)
				}
			}
			for name, list := range artifacts {
				if got, want := restore(result.Artifacts[name], packed.Spills), protocol.ChannelOf(list); got.JSON() != want.JSON() {
					t.Errorf("artifact %s is %s; want %s", name, got, want)
				}
			}
		})
	}
	in.InlineLimit = 20
	if _, err := in.Pack(parameters, artifacts, 0); err == nil {
		t.Error("a limit too small for the location was accepted")
	}
}

func TestFailureFitsATerminationMessage(t *testing.T) {
	text := protocol.FailureResult(errors.New("disk full: " + strings.Repeat("<é>", 5000)))
	if stored, _ := json.Marshal(text); len(stored) > protocol.InlineLimitFor(10) {
		t.Errorf("the result takes %d bytes", len(stored))
	}
	if got := protocol.Failure(text); !strings.HasPrefix(got, "disk full: <é>") {
		t.Errorf("the failure is %q", got)
	}
	for _, text := range []string{
		text, "", "{}",
		`{"base": "/b", "parameters": {"p": [{"weft.dev/spilled": "/other.json"}]}}`,
		`{"base": "/b", "artifacts": {"a": [{"metadata": {"weft.dev/spilled": "/other.json"}}]}}`,
	} {
		if _, err := protocol.ParseResult(text, protocol.Outputs{}); err == nil {
			t.Errorf("%.20q was read as a success", text)
		}
	}
}

func TestTheValuesThatTheControllerReadsShareTheLimitBySize(t *testing.T) {
	in := protocol.Instruction{Directory: "s3://bucket/run/task", ID: "id", ForController: []string{"a", "b"}, LinkLimit: 100_000}
	pack := func(a, b int) (protocol.Packed, error) {
		return in.Pack(map[string]plan.Value{"a": plan.Text(strings.Repeat("x", a)), "b": plan.Text(strings.Repeat("x", b))}, nil, 0)
	}
	if packed, err := pack(90_000, 5000); err != nil || len(packed.Linked) != 2 {
		t.Errorf("it handed over %d of two values that fit together (%v)", len(packed.Linked), err)
	}
	if _, err := pack(90_000, 15_000); err == nil || !strings.Contains(err.Error(), `with output "b"`) || !strings.Contains(err.Error(), "max-value-bytes") {
		t.Errorf("two values that do not fit gave %v", err)
	}
}
