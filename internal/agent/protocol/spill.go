package protocol

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
)

const spillKey = "weft.dev/spilled"

// Spilled returns a spill marker, {"weft.dev/spilled": uri}. A value too large for a TaskRun's result is
// "spilled": it is written as JSON to artifact storage, and the marker is passed on in its place.
//
// A marker may stand for a parameter, for an artifact's metadata, or, as an item of a channel,
// for any number of artifacts. So a channel is always a list, and channels can be concatenated.
func Spilled(uri string) plan.Value {
	return plan.MapOf(map[string]plan.Value{spillKey: plan.Text(uri)})
}

// IsSpilled reports whether v is a marker.
func IsSpilled(v plan.Value) bool {
	uri, found := v.Fields[spillKey]
	return found && len(v.Fields) == 1 && uri.Kind == plan.String
}

// ContainsSpilled reports whether v is a marker, or has one at any depth.
func ContainsSpilled(v plan.Value) bool { return len(SpilledURIs(v)) > 0 }

// SpilledURI is where the value of a marker is kept.
func SpilledURI(marker plan.Value) string { return marker.Fields[spillKey].Text }

// SpilledURIs lists the URI of every marker in v, sorted.
func SpilledURIs(v plan.Value) []string {
	uris := appendSpilled(nil, v)
	slices.Sort(uris)
	return uris
}

func appendSpilled(uris []string, v plan.Value) []string {
	if IsSpilled(v) {
		return append(uris, SpilledURI(v))
	}
	for _, item := range v.Items {
		uris = appendSpilled(uris, item)
	}
	for _, field := range v.Fields {
		uris = appendSpilled(uris, field)
	}
	return uris
}
