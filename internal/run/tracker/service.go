package tracker

import (
	"context"
	"time"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// ServiceState says whether a child is a service, and whether the engine knows that it is ready.
type ServiceState int

// The values of ServiceState. A new leader finds each service Starting, and the engine ignores a second Ready.
const (
	NoService ServiceState = iota
	Starting
	Serving
)

// Probed has the address of a service's pod, or none if that is not ready.
type Probed struct{ IP string }

func (e Probed) apply(t *transition) {
	const soonest, latest = 200 * time.Millisecond, 5 * time.Second
	switch {
	case t.Phase != Running:
	case e.IP != "":
		t.Service, t.Waiting = Serving, ""
		t.report = append(t.report, engine.Ready{Child: t.Name, Results: map[string]plan.Value{children.ServiceIP: plan.Text(e.IP)}})
	default:
		waited := t.Now.Sub(t.Since)
		t.Backoff.Until = t.Now.Add(min(max(waited/10, soonest), latest))
		if waited >= pendingShownAfter {
			t.Waiting = "waiting for the sidecars of " + t.subject() + " to be ready, and for its last step to begin"
		}
	}
}

// probe reads the pod, since a TaskRun's status has neither the address nor whether a sidecar is ready.
func (t *Tracker) probe(ctx context.Context, e *entry) (err error) {
	var ip string
	if seen, _ := e.kind.Cached(t.keyOf("", e.Name)); seen.UID == e.UID && seen.Steps.Current != "" {
		if ip, err = t.Core.ServiceAddress(ctx, t.namespace, seen.Steps.Pod); err != nil {
			return err
		}
	}
	t.apply(e, Probed{IP: ip})
	return nil
}
