package journal

import (
	"context"
	"iter"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Follower replays one run's journal for display, while it grows. Each Read decodes only what was appended since the last.
type Follower struct {
	CompilerFor func(*v1beta1.CustomRunSpec) compile.Compiler
	// Observe sees each record once.
	Observe func(*engine.Record)

	// Source and Inspector are nil until the controller has started the run.
	Source    *compile.Source
	Inspector *engine.Inspector
	offset    int
}

// Read applies the new batches. After an error for which IsUnreadable is true, the Follower cannot be used again.
func (f *Follower) Read(ctx context.Context, store Store, run metav1.Object, atLeast int) error {
	_, past, err := openAt(ctx, store, run, atLeast, Past{Source: f.Source, offset: f.offset})
	if err != nil || past.Source == nil {
		return err
	}
	if f.Inspector == nil {
		f.Source = past.Source
		f.Inspector, err = compileAndReplay(f.Source, f.CompilerFor(&f.Source.Spec), func(root plan.Node, config engine.Config) (*engine.Inspector, error) {
			return engine.NewInspector(root, config), nil
		})
		if err != nil {
			return err
		}
	}
	for records := range readAhead(past.Batches) {
		for i := range records {
			f.Observe(&records[i])
		}
		if err := f.Inspector.Apply(records); err != nil {
			return &DamagedError{Detail: err.Error()}
		}
	}
	f.offset = past.offset
	return past.Err()
}

// readAhead decodes batches on another core, since that takes as long as applying them.
func readAhead(batches iter.Seq[[]engine.Record]) iter.Seq[[]engine.Record] {
	return func(yield func([]engine.Record) bool) {
		const buffered = 8
		decoded, stop := make(chan []engine.Record, buffered), make(chan struct{})
		defer close(stop)
		go func() {
			defer close(decoded)
			for records := range batches {
				select {
				case decoded <- records:
				case <-stop:
					return
				}
			}
		}()
		for records := range decoded {
			if !yield(records) {
				return
			}
		}
	}
}
