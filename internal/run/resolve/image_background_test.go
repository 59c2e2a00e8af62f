package resolve

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube"
)

func TestAPanicIsLoggedAndNotBlamedOnTheImage(t *testing.T) {
	core, logged := observer.New(zap.ErrorLevel)
	ctx, cancel := context.WithTimeout(logging.WithLogger(t.Context(), zap.New(core).Sugar()), time.Minute)
	defer cancel()
	lookups := backgroundLookups{slots: make(chan struct{}, 1), open: map[string]*backgroundLookup{}}
	err := errNoAnswerYet
	for errors.Is(err, errNoAnswerYet) {
		_, err = lookups.await(ctx, "tool", func(context.Context) (any, error) { panic("index out of range") })
	}
	if _, panicked := errors.AsType[*PanicError](err); !panicked || kube.IsRefused(err) || err.Error() != "index out of range" {
		t.Errorf("got %#v, want a PanicError with the cause", err)
	}
	if entries := logged.All(); len(entries) != 1 || !strings.Contains(fmt.Sprint(entries[0].ContextMap()["stack"]), t.Name()) {
		t.Errorf("logged %v, want one entry with the stack", entries)
	}
	if len(lookups.slots) > 0 {
		t.Error("the look-up still has its slot")
	}
}
