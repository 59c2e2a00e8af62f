package compile

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/core/plan"
)

// Lookup declares one kind of fact that a plan may need from the cluster. A compiler has no clients, so it makes a
// Request. The resolver's handler reads the Answer, and the journal stores it as JSON for every replay.
type Lookup[Request, Answer any] struct {
	// Kind and Name make the key under which the journal stores an answer, so neither may change between releases.
	Kind string
	Name Codec[Request]
	// Describe returns the text for a request in messages. The default is the kind and the quoted name.
	Describe func(Request) string
	// Offline answers where there is no cluster, as in `tkn weft plan`. Without it, the files are searched for that kind and name.
	Offline func(Request) Answer
}

// Declaration is a Lookup of any types.
type Declaration interface {
	RequestKind() string
	Description(plan.Request) string
	// OfflineAnswer is nil for a Lookup that has no Offline.
	OfflineAnswer(plan.Request) []byte
}

// Request returns a request in its stored form.
func (l Lookup[Request, Answer]) Request(request Request) plan.Request {
	return plan.Request{Kind: l.Kind, Name: l.Name.Format(request)}
}

// Read returns a body that waits for the answer to a request, and continues with then. In a preview that lacks the
// answer, the rest is Undecided.
func (l Lookup[Request, Answer]) Read(request Request, then func(Answer) plan.Body) plan.Body {
	return l.ReadOr(request, func() plan.Body { return Undecided{} }, then)
}

// ReadOr is Read, but continues with unanswered where there is no answer. That is so in such a preview, and in the migration
// of a run whose release did not make the look-up yet. So use it for any look-up that is added to a released kind.
func (l Lookup[Request, Answer]) ReadOr(request Request, unanswered func() plan.Body, then func(Answer) plan.Body) plan.Body {
	stored := l.Request(request)
	return plan.Lookup{Requests: []plan.Request{stored}, Then: func(answers [][]byte) plan.Body {
		if answers[0] == nil {
			return unanswered()
		}
		answer, err := l.Decode(answers[0])
		if err != nil {
			return plan.Fail(plan.ReasonInternalError, "reading %s: %v", l.Description(stored), err)
		}
		return then(answer)
	}}
}

// Decode reads a stored answer.
func (Lookup[Request, Answer]) Decode(data []byte) (answer Answer, err error) {
	err = json.Unmarshal(data, &answer)
	return answer, err
}

// Matches reports whether a stored request is of this Lookup.
func (l Lookup[Request, Answer]) Matches(stored plan.Request) bool { return stored.Kind == l.Kind }

// RequestKind implements Declaration.
func (l Lookup[Request, Answer]) RequestKind() string { return l.Kind }

// Description implements Declaration.
func (l Lookup[Request, Answer]) Description(stored plan.Request) string {
	if request, err := l.Name.Parse(stored.Name); err == nil && l.Describe != nil {
		return l.Describe(request)
	}
	return stored.String()
}

// OfflineAnswer implements Declaration.
func (l Lookup[Request, Answer]) OfflineAnswer(stored plan.Request) []byte {
	if l.Offline == nil {
		return nil
	}
	request, _ := l.Name.Parse(stored.Name)       // a preview's name may contain a StandIn
	answer, _ := json.Marshal(l.Offline(request)) // an answer is plain data
	return answer
}

// None is the Offline of a Lookup whose zero Answer means that there is no such thing.
func None[Request, Answer any](Request) (none Answer) { return none }

// Codec turns a request into the name in its stored key, and back.
type Codec[Request any] struct {
	Format func(Request) string
	Parse  func(name string) (Request, error)
}

// AnyText is the Codec of a request that is its own name.
var AnyText = Codec[string]{
	Format: func(text string) string { return text },
	Parse:  func(text string) (string, error) { return text, nil },
}

// ObjectName is AnyText for an object's name. It refuses one that could lead an API request to another path.
var ObjectName = Codec[string]{
	Format: AnyText.Format,
	Parse: func(name string) (string, error) {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return name, errors.New("that is not an object's name; use lower-case letters, digits, '-' and '.'")
		}
		return name, nil
	},
}

// AsJSON is the Codec of a request whose name is its JSON.
func AsJSON[Request any]() Codec[Request] {
	return Codec[Request]{
		Format: func(request Request) string {
			name, err := json.Marshal(request)
			if err != nil {
				panic(fmt.Errorf("encoding a %T: %w", request, err)) // a request is plain data
			}
			return string(name)
		},
		Parse: func(name string) (request Request, err error) {
			err = json.Unmarshal([]byte(name), &request)
			return request, err
		},
	}
}
