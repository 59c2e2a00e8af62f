package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/reuse"
)

// What a resume would do with a node. They are printed by -o json.
const (
	actionReuse = "reuse"
	actionRun   = "run"
	actionSkip  = "skip"
	actionFail  = "fail"
	actionLater = "later"
)

func (env *app) printForecast(ctx context.Context, t target, parent *tektonv1.PipelineRun, options resumeOptions) error {
	settings, err := env.readSettings(ctx, t.client)
	if err != nil {
		return err
	}
	root, err := t.forecast(ctx, parent, options.ignoreChanges, settings, env.now())
	if err != nil {
		return err
	}
	out := []forecastNodeOutput{}
	rows, totals := &table.Table{}, map[string]int{}
	rows.AddText("NODE", "ACTION", "WHY")
	for _, n := range root.where(func(n *node) bool { return !n.isGroup() }) {
		action, why := foreseen(n)
		out = append(out, forecastNodeOutput{Path: n.path, Action: action, Why: why})
		rows.AddText(n.title(), action, why)
		totals[action]++
	}
	switch {
	case options.output.name == "name":
		return errors.New("--dry-run starts no run, so it has no name to print")
	case options.output.given():
		return env.printForecastNodes(options.output, out)
	}
	summary := &table.Table{}
	summary.AddText(phrases(", ", fmt.Sprintf("%d to reuse, %d to run", totals[actionReuse], totals[actionRun]),
		counted(totals[actionSkip], "to skip"), counted(totals[actionFail], "to fail"), counted(totals[actionLater], "decided later")))
	return env.print(rows, summary)
}

func foreseen(n *node) (action, why string) {
	switch {
	case n.ReusedFrom != "":
		return actionReuse, "from " + n.ReusedFrom + led("; taken on trust: ", n.trusted())
	case n.Outcome.State == plan.Skipped:
		return actionSkip, n.Outcome.Message
	case n.failed():
		return actionFail, n.Outcome.Message
	case len(n.Attempts) > 0:
		return actionRun, cmp.Or(n.NotReused, "it is never reused")
	default:
		return actionLater, "it waits for " + n.Waiting
	}
}

// forecast simulates the run that would resume t's, as far as it gets with no child finishing. It writes nothing.
// If settings is nil, the new run gets those in the old run's journal.
func (t target) forecast(ctx context.Context, parent *tektonv1.PipelineRun, ignoreChanges []string, settings *config.Settings, now time.Time) (*node, error) {
	ctx = logging.WithLogger(ctx, zap.NewNop().Sugar()) // the controller's code logs as JSON
	old, err := t.replay(ctx, t.run)
	if err != nil {
		return nil, err
	}
	if old.source == nil {
		return nil, fmt.Errorf("run %q has no journal, so nothing of it can be reused", t.run.Name)
	}
	source := *old.source
	source.Name, source.UID, source.Started = source.Name+"-again", source.UID+"-again", now
	source.Annotations = resuming(source.Annotations, t.run.Name, ignoreChanges)
	// The resolver reads settings that no journal stores, such as keptn-namespace, so its fallback is their defaults.
	resolverSettings := config.Defaults()
	if settings != nil {
		source.Settings, resolverSettings = *settings, *settings
	}

	r := rehearsal{cluster: t.cluster, run: t.run, parent: parent, now: now}
	journals := func(namespace string) journal.Store { return t.weft.WeftV1alpha1().Journals(namespace) }
	resolver := resolve.Resolver{
		Tekton: t.tekton, Dynamic: t.dynamic, Journals: journals, ClaimRules: all.Kinds.ClaimRules,
		Settings: func() config.Settings { return resolverSettings },
		Handlers: all.Kinds.Handlers.With(
			resolve.Handle(compile.ResumeKeyLookup, ignoreResumeKey),
			resolve.Handle(compile.ClaimLookup, r.readClaim),
			resolve.Handle(compile.PlacementLookup, r.decided),
		),
	}
	r.memory = &reuse.Finder{
		Run: t.run, Source: &source, Now: func() time.Time { return now }, Forecast: parent != nil,
		Cluster: reuse.Cluster{Tekton: t.tekton, Journals: journals, CompilerFor: all.Kinds.CompilerFor, Answer: resolver.Answer},
	}
	if r.memory.Cache, err = t.cacheAsItIs(ctx); err != nil {
		return nil, err
	}
	records, err := r.play(ctx, &source)
	if err != nil {
		return nil, err
	}
	view, err := inspect(&v1beta1.CustomRun{}, journal.Batch{Source: &source, Records: records})
	if err != nil {
		return nil, err
	}
	return newNode(old, view, nil, ""), nil
}

func (c *client) cacheAsItIs(ctx context.Context) (*reuse.Cache, error) {
	list, err := c.weft.WeftV1alpha1().CacheEntries(c.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	index := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{})
	entries, err := reuse.NewCache(c.weft, index)
	for i := 0; err == nil && i < len(list.Items); i++ {
		err = index.Add(&list.Items[i])
	}
	return entries, err
}

// rehearsal stands in for the controller: it answers questions, grants every lock and lifts every bound.
type rehearsal struct {
	*cluster
	run    *v1beta1.CustomRun
	parent *tektonv1.PipelineRun
	memory *reuse.Finder
	now    time.Time
}

func (r rehearsal) play(ctx context.Context, source *compile.Source) ([]engine.Record, error) {
	run, err := journal.Batch{Source: source}.Replay(all.Kinds.CompilerFor(&source.Spec), engine.Hooks{Successes: r.memory})
	if err != nil {
		return nil, err
	}
	var records []engine.Record
	var events []engine.Event
	unbounded := map[string]int{}
	for {
		out := run.Step(r.now, events...)
		if busy := !out.Wake.IsZero() && !out.Wake.After(r.now); !busy && len(out.Records)+len(out.Requests) == 0 {
			return records, nil
		}
		records = append(records, out.Records...)
		for _, record := range out.Records {
			unbounded[record.Node] = 0
		}
		events = []engine.Event{engine.Steer{Parallelism: maps.Clone(unbounded)}}
		tickets, _ := run.Tickets()
		for _, ticket := range tickets {
			events = append(events, engine.Granted{Ticket: ticket.Number})
		}
		for _, request := range out.Requests {
			event, err := r.answer(ctx, request)
			if err != nil {
				return nil, err
			}
			events = append(events, event)
		}
	}
}

func (r rehearsal) answer(ctx context.Context, request plan.Request) (engine.Event, error) {
	answer, err := r.memory.Answer(ctx, r.run, request)
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return engine.Unanswered{Request: request, Outcome: plan.Fail(plan.ReasonNoDefinition, "%s: %v", all.Kinds.Handlers.Describe(request), err)}, nil
	}
	if err != nil {
		return nil, err
	}
	return engine.Answered{Request: request, Answer: answer}, r.memory.OnAnswer(ctx, request, answer)
}

// ignoreResumeKey finds no run. The real look-up would label the run, and the annotation of a resume overrides it anyway.
func ignoreResumeKey(context.Context, resolve.Call, string) (compile.Identity, error) {
	return compile.Identity{}, nil
}

// readClaim finds none where the PipelineRun made the claim from a template, as its copy would make another.
func (r rehearsal) readClaim(ctx context.Context, call resolve.Call, name string) (compile.Claim, error) {
	takenOver := slices.ContainsFunc(all.Kinds.Descriptors(), func(d kind.Descriptor) bool { return d.CLI.CreatesClaim != nil && d.CLI.CreatesClaim(name) })
	lasts := r.parent == nil || takenOver || slices.ContainsFunc(r.parent.Spec.Workspaces, func(binding tektonv1.WorkspaceBinding) bool {
		return binding.PersistentVolumeClaim != nil && binding.PersistentVolumeClaim.ClaimName == name
	})
	if !lasts {
		return compile.Claim{}, nil
	}
	return resolve.ReadClaim(ctx, call, name)
}
