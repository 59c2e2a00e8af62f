// Package descriptor registers the Greeting, and answers its look-up from the cluster.
package descriptor

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/toy"
	"weft.dev/weft/internal/run/resolve"
)

// Kinds goes in the list in internal/kind/all. A Greeting has no CRD, and so no Resource: a run embeds its spec.
var Kinds = []kind.Descriptor{{
	Name: toy.Kind, Group: "toy.example.com", Versions: []string{"v1"},
	Compile: toy.Compile, Check: kind.CheckAlone(toy.Check),
	Lookups: []resolve.Handler{resolve.Handle(toy.PhraseLookup, readPhrase)},
}}

// readPhrase fails the run with a BadRequest. After any other error, the run waits and tries again.
func readPhrase(ctx context.Context, call resolve.Call, language string) (toy.Phrase, error) {
	var phrases corev1.ConfigMap
	if err := call.ReadIfPresent(ctx, "configmaps", call.Run.Namespace, "phrases", &phrases); err != nil {
		return toy.Phrase{}, err
	}
	text, found := phrases.Data[language]
	if !found {
		return toy.Phrase{}, apierrors.NewBadRequest(`add it to the ConfigMap "phrases"`)
	}
	return toy.Phrase{Text: text}, nil
}
