package data

import (
	"weft.dev/weft/internal/core/plan"
)

// These commands are followed by an HTTPRequest and a ResourceRequest. Only the larger build of the agent has them.
const (
	CommandHTTP     = "http"
	CommandResource = "resource"
)

// The results that such a step always writes.
const (
	StatusResult = "status"
	BodyResult   = "body"
	NameResult   = "name"
)

// Expression is CEL for the agent to evaluate, with all that it reads but the response or the object.
type Expression struct {
	Source    string                `json:"source,omitempty"`
	Variables map[string]plan.Value `json:"variables,omitempty"`
	// Quoted has the text of each $(…) in its string literals.
	Quoted map[string]string `json:"quoted,omitempty"`
}

// RequestLimits are the run's max-cel-cost and max-value-bytes.
type RequestLimits struct {
	CELCost    int `json:"celCost"`
	ValueBytes int `json:"valueBytes"`
}

// HTTPRequest is an http task.
type HTTPRequest struct {
	Method      string        `json:"method"`
	URL         string        `json:"url"`
	Headers     []Header      `json:"headers,omitempty"`
	Body        string        `json:"body,omitempty"`
	SucceedWhen Expression    `json:"succeedWhen,omitzero"`
	Limits      RequestLimits `json:"limits"`
}

// Header has Value, and after it the content of the environment variable Secret, if that is named.
type Header struct {
	Name   string `json:"name"`
	Value  string `json:"value,omitempty"`
	Secret string `json:"secret,omitempty"`
}

// ResourceRequest is a resource task.
type ResourceRequest struct {
	Action   string     `json:"action"`
	Manifest plan.Value `json:"manifest"`
	// JSONPatch is JSON, or empty.
	JSONPatch   string                `json:"jsonPatch,omitempty"`
	SucceedWhen Expression            `json:"succeedWhen,omitzero"`
	FailWhen    Expression            `json:"failWhen,omitzero"`
	Results     map[string]Expression `json:"results,omitempty"`
	Limits      RequestLimits         `json:"limits"`
}

// The variables of a resource task's step. They come from its pod's metadata, so that they are in no fingerprint.
const (
	NamespaceVariable   = "WEFT_NAMESPACE"
	PodNameVariable     = "WEFT_POD_NAME"
	PodUIDVariable      = "WEFT_POD_UID"
	NodeVariable        = "WEFT_NODE"
	ResumedNodeVariable = "WEFT_RESUMED_NODE"
)

const (
	// NodeAnnotation is a hash of a run, a path and the round of each repeat. It is on the pod of each attempt, and on the
	// object that it creates.
	NodeAnnotation = "weft.dev/node"
	// ResumedNodeAnnotation is on the pod, and is what that was in the run that is resumed.
	ResumedNodeAnnotation = "weft.dev/resumed-node"
)
