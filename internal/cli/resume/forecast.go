package resume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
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

func printForecast(ctx context.Context, env *command.Env, t runtree.Target, parent *tektonv1.PipelineRun, changes changes, options Options) error {
	if parent != nil && len(changes.params) > 0 {
		return fmt.Errorf("--dry-run cannot tell what PipelineRun %q would pass on of -p; leave one of them out", parent.Name)
	}
	settings, err := env.ReadSettings(ctx, t.Client)
	if err != nil {
		return err
	}
	root, err := forecast(ctx, t, parent, changes, settings, env.Now())
	if err != nil {
		return err
	}
	out := []output.ForecastNode{}
	totals := map[string]int{}
	for _, n := range root.Select(func(n *runtree.Node) bool { return !n.IsGroup() }) {
		action, why := actionFor(n)
		out = append(out, output.ForecastNode{Path: n.FullPath, Action: action, Why: why})
		totals[action]++
	}
	switch {
	case options.Output.Name == "name":
		return errors.New("--dry-run starts no run, so it has no name to print")
	case options.Output.IsSet():
		return env.PrintForecast(options.Output, out)
	}
	summary := &table.Table{}
	summary.AddText(output.Join(", ", fmt.Sprintf("%d to reuse, %d to run", totals[actionReuse], totals[actionRun]),
		output.Count(totals[actionSkip], "to skip"), output.Count(totals[actionFail], "to fail"), output.Count(totals[actionLater], "decided later")))
	if hint := ignoreChangesHint(out); hint != "" {
		summary.AddText(hint)
	}
	return env.PrintTables(foldedRows(out, root.Title()), summary)
}

func actionFor(n *runtree.Node) (action, why string) {
	switch {
	case n.ReusedFrom != "":
		return actionReuse, "from " + n.ReusedFrom + output.Prefix("; taken on trust: ", n.TrustedText())
	case n.Outcome.State == plan.Skipped:
		return actionSkip, n.Outcome.Message
	case n.Failed():
		return actionFail, n.Outcome.Message
	case strings.HasPrefix(n.Waiting, "service "):
		return actionRun, "it uses a service that starts again"
	// A service's restart takes back the attempts of all that depends on it.
	case len(n.Attempts) > 0 && !strings.HasSuffix(n.Waiting, " to end"):
		return actionRun, cmp.Or(n.NotReused, "it is never reused")
	default:
		return actionLater, "it waits for " + n.Waiting
	}
}

// forecast simulates the run that would resume t's, as far as it gets with no child finishing. It writes nothing.
// If settings is nil, the new run gets those in the old run's journal.
func forecast(ctx context.Context, t runtree.Target, parent *tektonv1.PipelineRun, changes changes, settings *config.Settings, now time.Time) (*runtree.Node, error) {
	ctx = logging.WithLogger(ctx, zap.NewNop().Sugar()) // the controller's code logs as JSON
	old, err := t.Replay(ctx, t.Run)
	if err != nil {
		return nil, err
	}
	if old.Source == nil {
		return nil, fmt.Errorf("run %q has no journal, so nothing of it can be reused", t.Run.Name)
	}
	source := *old.Source
	source.Name, source.UID, source.Started = source.Name+"-again", source.UID+"-again", now
	source.Annotations = resumeAnnotations(withTimes(source.Annotations, t.Run), t.Run.Name, changes)
	source.Spec = changes.edited.applyTo(source.Spec)
	source.Spec.Params = changes.applyTo(source.Spec.Params)
	// The resolver reads settings that no journal stores, such as keptn-namespace, so its fallback is their defaults.
	resolverSettings := config.Defaults()
	if settings != nil {
		source.Settings, resolverSettings = *settings, *settings
	}

	r := simulator{Reader: t.Reader, run: t.Run, parent: parent, now: now}
	journals := func(namespace string) journal.Store { return t.Weft.WeftV1alpha1().Journals(namespace) }
	resolver := resolve.Resolver{
		Tekton: t.Tekton, Dynamic: t.Dynamic, Journals: journals, ClaimRules: all.Kinds.ClaimRules, AsUser: true,
		Settings: func() config.Settings { return resolverSettings },
		Handlers: all.Kinds.Handlers.With(
			resolve.Handle(compile.ResumeKeyLookup, ignoreResumeKey),
			resolve.Handle(compile.ClaimLookup, r.readClaim),
			resolve.Handle(compile.PlacementLookup, r.readPlacement),
		),
	}
	r.finder = &reuse.Finder{
		Run: t.Run, Source: &source, Now: func() time.Time { return now }, DryRun: parent != nil,
		Cluster: reuse.Cluster{Tekton: t.Tekton, Journals: journals, CompilerFor: all.Kinds.CompilerFor, Answer: resolver.Answer},
	}
	if r.finder.Cache, err = snapshotCache(ctx, t.Client); err != nil {
		return nil, err
	}
	if r.finder.Pods, err = t.PodWrites(ctx); err != nil {
		return nil, err
	}
	records, err := r.simulate(ctx, &source)
	if err != nil {
		return nil, err
	}
	inspection, err := journal.Batch{Source: &source, Records: records}.Inspect(all.Kinds.CompilerFor(&source.Spec), engine.Controls{})
	if err != nil {
		return nil, err
	}
	return runtree.NewNode(old, inspection.Root, nil, ""), nil
}

func snapshotCache(ctx context.Context, c *cluster.Client) (*reuse.Cache, error) {
	list, err := c.Weft.WeftV1alpha1().CacheEntries(c.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	index := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{})
	entries, err := reuse.NewCache(c.Weft, index)
	for i := 0; err == nil && i < len(list.Items); i++ {
		err = index.Add(&list.Items[i])
	}
	return entries, err
}

// simulator stands in for the controller. It answers look-ups, grants every lock and removes every limit on parallelism.
type simulator struct {
	*runtree.Reader
	run    *v1beta1.CustomRun
	parent *tektonv1.PipelineRun
	finder *reuse.Finder
	now    time.Time
}

func (r simulator) simulate(ctx context.Context, source *compile.Source) ([]engine.Record, error) {
	run, err := journal.Batch{Source: source}.Replay(all.Kinds.CompilerFor(&source.Spec), engine.Hooks{Successes: r.finder})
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
		events = []engine.Event{engine.Controls{Parallelism: maps.Clone(unbounded)}}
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

func (r simulator) answer(ctx context.Context, request plan.Request) (engine.Event, error) {
	answer, err := r.finder.Answer(ctx, r.run, request)
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return engine.Unanswered{Request: request, Outcome: plan.Fail(plan.ReasonNoDefinition, "%s: %v", all.Kinds.Handlers.Describe(request), err)}, nil
	}
	if err != nil {
		return nil, err
	}
	return engine.Answered{Request: request, Answer: answer}, r.finder.OnAnswer(ctx, request, answer)
}

// ignoreResumeKey finds no run. The real look-up would label the run, and the annotation of a resume overrides it anyway.
func ignoreResumeKey(context.Context, resolve.Call, string) (compile.Identity, error) {
	return compile.Identity{}, nil
}

// readClaim treats a PersistentVolumeClaim that the parent PipelineRun created from a template as missing, since its copy would create a new one.
func (r simulator) readClaim(ctx context.Context, call resolve.Call, name string) (compile.Claim, error) {
	takenOver := slices.ContainsFunc(all.Kinds.Descriptors(), func(d kind.Descriptor) bool { return d.CLI.CreatesClaim != nil && d.CLI.CreatesClaim(name) })
	survives := r.parent == nil || takenOver || slices.ContainsFunc(r.parent.Spec.Workspaces, func(binding tektonv1.WorkspaceBinding) bool {
		return binding.PersistentVolumeClaim != nil && binding.PersistentVolumeClaim.ClaimName == name
	})
	if !survives {
		return compile.Claim{}, nil
	}
	return resolve.ReadClaim(ctx, call, name)
}
