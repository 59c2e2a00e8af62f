package journal

import (
	"cmp"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Replay compiles the run's source again and applies the records, so that the run can go on. observe, if set, sees each record.
func (p *Past) Replay(source *compile.Source, compiler compile.Compiler, hooks engine.Hooks, observe func(*engine.Record)) (*engine.Run, error) {
	batches := func(yield func([]engine.Record) bool) {
		for records := range p.Batches {
			for i := 0; observe != nil && i < len(records); i++ {
				observe(&records[i])
			}
			if !yield(records) {
				return
			}
		}
	}
	run, err := compileAndReplay(source, compiler, func(root plan.Node, config engine.Config) (*engine.Run, error) {
		config.Hooks = hooks
		return engine.Replay(root, config, batches)
	})
	return run, cmp.Or(p.Err(), err)
}

// History replays the run for what a later one may reuse.
func (p *Past) History(compiler compile.Compiler) (*engine.History, error) {
	history, err := compileAndReplay(p.Source, compiler, func(root plan.Node, config engine.Config) (*engine.History, error) {
		return engine.HistoryOf(root, config, p.Batches)
	})
	return history, cmp.Or(p.Err(), err)
}

// Replay is Past.Replay for records that are all in memory. With none, it begins a run.
func (b Batch) Replay(compiler compile.Compiler, hooks engine.Hooks) (*engine.Run, error) {
	return (&Past{Source: b.Source, next: &b}).Replay(b.Source, compiler, hooks, nil)
}

// Inspect replays the run for people to read.
func (b Batch) Inspect(compiler compile.Compiler, controls engine.Controls) (*engine.Inspection, error) {
	return compileAndReplay(b.Source, compiler, func(root plan.Node, config engine.Config) (*engine.Inspection, error) {
		return engine.Inspect(root, config, b.Records, controls)
	})
}

// compileAndReplay compiles a source, and passes the plan to replay. compiler is nil for a kind that this release does not know.
func compileAndReplay[T any](source *compile.Source, compiler compile.Compiler, replay func(plan.Node, engine.Config) (*T, error)) (*T, error) {
	if compiler == nil {
		return nil, &NewerError{Detail: "kind " + compile.TypeOf(&source.Spec).Kind}
	}
	replayed, err := replay(compile.Root(source, compiler), source.EngineConfig())
	if err != nil {
		return nil, &DamagedError{Detail: err.Error()}
	}
	return replayed, nil
}
