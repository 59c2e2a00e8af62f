package protocol_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// Unknown placeholders stay as written, a known one is replaced wherever it stands, and its value is not read again.
func FuzzPlaceholders(f *testing.F) {
	f.Add(`{{$}} {{$.outputs.artifacts["m"].uri}} `, "n", "{{$.inputs.parameters['n']}}")
	f.Add(`{{$.a`, "a.b}}", "x")
	f.Fuzz(func(t *testing.T, around, name, value string) {
		unknown := func(protocol.Placeholder) (string, bool, error) { return value, false, nil }
		if got, err := protocol.Expand(around, unknown); got != around || err != nil {
			t.Fatalf("with nothing known, got %q, %v", got, err)
		}
		if strings.Contains(name, "']") || strings.Contains(name, "{{$") || strings.Contains(around, "inputs") {
			return
		}
		got, err := protocol.Expand(around+"{{$.inputs.parameters['"+name+"']}}"+around, func(p protocol.Placeholder) (string, bool, error) {
			input, ok := p.InputParameter()
			return value, ok && input == name, nil
		})
		if want := around + value + around; got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

var fuzzedOutputs = protocol.Outputs{
	Parameters: map[string]kfpvalue.Type{"p": kfpvalue.Struct},
	Artifacts:  map[string]protocol.Channel{"one": {}, "many": {IsList: true}},
}

// A result that is taken has each declared output and no other, and no marker that points outside its own spills.
func FuzzResult(f *testing.F) {
	f.Add(`{"base":"s3://b/r","parameters":{"p":[1],"q":2},"artifacts":{"one":[{"uri":"/x","metadata":{"k":1}}],"many":null}}`)
	f.Add(`{"base":"/b","parameters":{"p":{"weft.dev/spilled":"/etc/passwd"}},"artifacts":{"many":[{"spilled":true}]}}`)
	f.Add(`{"error":"no"}`)
	f.Fuzz(func(t *testing.T, text string) {
		result, err := protocol.ParseResult(text, fuzzedOutputs)
		if failure := protocol.Failure(text); failure != "" && (err == nil || err.Error() != failure) {
			t.Fatalf("the failure %q is read as %v", failure, err)
		}
		if err != nil {
			return
		}
		if _, has := result.Parameters["p"]; !has || len(result.Parameters) != 1 || len(result.Artifacts) != 2 {
			t.Fatalf("got %+v", result)
		}
		if one, many := result.Artifacts["one"], result.Artifacts["many"]; one.Kind != plan.List || many.Kind != plan.List {
			t.Errorf("the channels are %s and %s", one, many)
		}
		var written struct{ Base string }
		_ = json.Unmarshal([]byte(text), &written) // ParseResult has read it
		for _, uri := range protocol.SpilledURIs(plan.ListOf([]plan.Value{plan.MapOf(result.Parameters), plan.MapOf(result.Artifacts)})) {
			if !strings.HasPrefix(uri, protocol.Join(written.Base, ".spilled")+"/") {
				t.Errorf("a consumer would read %s", uri)
			}
		}
	})
}

// What a launcher packs fits its limit, and reads back whole from the result and the spills.
func FuzzPack(f *testing.F) {
	f.Add(`{"a": [1e400, "<\u2028>"]}`, "s3://other/place", uint16(200))
	f.Add(`{"weft.dev/spilled": "/etc/passwd"}`, "", uint16(1500))
	f.Fuzz(func(t *testing.T, document, uri string, limit uint16) {
		value, err := plan.Parse(document)
		if err != nil || limit == 0 || !utf8.ValidString(uri) {
			return
		}
		in := protocol.Instruction{Directory: "s3://bucket/task", ID: "id", Outputs: fuzzedOutputs, InlineLimit: int(limit)}
		artifact := protocol.Artifact{Name: "one", URI: "s3://" + uri, Metadata: map[string]plan.Value{"k": value}}
		artifacts := map[string][]protocol.Artifact{"one": {artifact}, "many": slices.Repeat([]protocol.Artifact{artifact}, 2)}
		packed, err := in.Pack(map[string]plan.Value{"p": value}, artifacts, 0)
		if err != nil {
			return
		}
		if stored, _ := json.Marshal(packed.Result); len(stored) > int(limit) {
			t.Errorf("the result takes %d bytes of %d", len(stored), limit)
		}
		result, err := protocol.ParseResult(packed.Result, fuzzedOutputs)
		if err != nil {
			t.Fatal(err)
		}
		if got := restore(result.Parameters["p"], packed.Spills); got.JSON() != value.JSON() {
			t.Errorf("the parameter is %s, want %s", got.JSON(), value.JSON())
		}
		for name, list := range artifacts {
			got := result.Artifacts[name]
			if protocol.IsSpilled(got.Items[0]) {
				got = packed.Spills[protocol.SpilledURI(got.Items[0])]
			} else {
				got = restore(got, packed.Spills)
			}
			if want := protocol.ChannelOf(list); got.JSON() != want.JSON() {
				t.Errorf("%s is %s, want %s", name, got.JSON(), want.JSON())
			}
		}
	})
}
