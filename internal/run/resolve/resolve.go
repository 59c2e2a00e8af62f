// Package resolve answers a plan's look-ups from the cluster, and builds the Source of a new run. A run makes each look-up
// once and journals the answer, so this package reads from the API server and not from informers.
package resolve

import (
	"context"
	"encoding/json"
	"maps"

	"weft.dev/weft/internal/compile/embedding"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/journal"
)

// Resolver has the clients that a Handler reads with.
type Resolver struct {
	Tekton versioned.Interface
	// Dynamic reads a definition as it is stored, so that the compiler sees a field that a typed client would drop.
	Dynamic    dynamic.Interface
	Settings   func() config.Settings
	Journals   func(namespace string) journal.Store
	Placements Placements
	// AsUser is set by the CLI, whose clients have only the user's rights. It may not be able to read the settings.
	AsUser bool

	// Handlers and ClaimRules come from the descriptors of the kinds.
	Handlers   Handlers
	ClaimRules map[metav1.TypeMeta]ClaimRules
}

// Answer returns the JSON that answers a request, or the API server's error.
func (r Resolver) Answer(ctx context.Context, run *v1beta1.CustomRun, request plan.Request) ([]byte, error) {
	switch answer, err := embedding.Bundled(run.Annotations, request); {
	case err != nil:
		return nil, apierrors.NewBadRequest(err.Error())
	case answer != nil:
		return answer, nil
	}
	handler, found := r.Handlers.find(request)
	if !found {
		return nil, apierrors.NewBadRequest("no kind declares that look-up")
	}
	return handler.answer(ctx, Call{Resolver: r, Run: run, After: request.After}, request.Name)
}

// Describe words a request for messages.
func (r Resolver) Describe(request plan.Request) string { return r.Handlers.Describe(request) }

// Call is one look-up by one run.
type Call struct {
	Resolver
	Run *v1beta1.CustomRun
	// After is plan.Request.After. It tells a repeated request from the first.
	After string
}

// isUnreadable reports whether a look-up that the run can do without should store that it was forbidden. The controller instead waits
// for a permission that its role should have. A dry run, which asks in the name of the finished run, has only the user's rights.
func (c Call) isUnreadable(err error) bool {
	return apierrors.IsForbidden(err) && (c.Run.IsDone() || !kube.IsMissingPermission(err))
}

// Handler answers the requests of one compile.Lookup.
type Handler struct {
	compile.Declaration
	answer func(ctx context.Context, call Call, name string) ([]byte, error)
}

// Handle makes a Handler. An error from read fails the node if kube.IsRefused accepts it, as it does a BadRequest, and so
// does a NotFound that outlasts definition-grace. After any other error the run waits and tries again.
func Handle[Request, Answer any](lookup compile.Lookup[Request, Answer], read func(context.Context, Call, Request) (Answer, error)) Handler {
	return Handler{lookup, func(ctx context.Context, call Call, name string) ([]byte, error) {
		request, err := lookup.Name.Parse(name)
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		answer, err := read(ctx, call, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	}}
}

// Handlers has a Handler for each kind of request.
type Handlers map[string]Handler

// Shared returns the handlers of the look-ups that any kind may make.
func Shared() Handlers {
	return Handlers{}.With(
		Handle(compile.ClaimLookup, ReadClaim),
		Handle(compile.ResumedRunLookup, runNamed),
		Handle(compile.ResumeKeyLookup, runWithKey),
		Handle(compile.ParentLookup, readParent),
		Handle(compile.PlacementLookup, readPlacement),
		Handle(compile.ImageLookup, readImageConfig),
		Handle(compile.ImageDigestLookup, readImageDigest),
		Handle(compile.ConfigMapDigestLookup, readConfigMapDigest),
		Handle(compile.ConfigMapValueLookup, readConfigMapValue),
		Handle(runclaim.TakeoverLookup, takeOver),
		Handle(agentstep.DefaultStoreLookup, readDefaultStore),
		Handle(agentstep.TektonDefaultsLookup, readTektonDefaults),
		Handle(agentstep.ArchivesLookup, assumeArchives),
	).With(DefinitionHandlers(compile.KindTask, tasks)...).With(DefinitionHandlers(compile.KindStepAction, stepActions)...)
}

// With returns a copy with more handlers. Each replaces any earlier one of its kind.
func (h Handlers) With(more ...Handler) Handlers {
	extended := maps.Clone(h)
	for _, handler := range more {
		extended[handler.RequestKind()] = handler
	}
	return extended
}

func (h Handlers) find(request plan.Request) (Handler, bool) {
	handler, found := h[request.Kind]
	// A Graph may name the definition of another controller's custom task.
	if kind, isSnapshot := compile.SnapshotKind(request); isSnapshot && !found {
		return Handle(compile.SnapshotLookup(kind), unreadableSnapshot), true
	}
	return handler, found
}

// Describe words a request for messages.
func (h Handlers) Describe(request plan.Request) string {
	if handler, found := h[request.Kind]; found {
		return handler.Description(request)
	}
	return request.String()
}

// OfflineAnswer is nil for a request that only a file or a cluster can answer.
func (h Handlers) OfflineAnswer(request plan.Request) []byte {
	if handler, found := h[request.Kind]; found {
		return handler.OfflineAnswer(request)
	}
	return nil
}
