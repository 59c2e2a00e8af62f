package reuse

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/journal"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Memory is one run's engine.Memory: the run that it resumes, if any, and then the cache.
type Memory struct {
	Source   *compile.Source
	Journals journal.Store
	Cache    *Cache
	Now      func() time.Time

	earlier *Earlier
}

// Learn takes note of an answer. If it names the run to resume, Learn reads that run's journal.
func (m *Memory) Learn(ctx context.Context, question plan.Question, answer []byte) error {
	const maxInherited = 10
	if !namesRun(question) {
		return nil
	}
	run := identityIn(answer)
	switch {
	case run.UID == "":
		return nil
	case m.Source.IsCleanup():
		m.earlier = &Earlier{Barred: "the run is a finally task, and finally always runs"}
		return nil
	}
	earlier, err := m.read(ctx, run)
	for i := 0; err == nil && earlier.resumed.UID != "" && i < maxInherited; i++ {
		var older *Earlier
		if older, err = m.read(ctx, earlier.resumed); err == nil {
			earlier.inherit(older)
		}
	}
	if err == nil {
		m.earlier = earlier
	}
	return err
}

func (m *Memory) read(ctx context.Context, run compile.Identity) (*Earlier, error) {
	_, past, err := journal.Load(ctx, m.Journals, &metav1.ObjectMeta{Name: run.Name, UID: run.UID}, 0)
	_, damaged := errors.AsType[*journal.DamagedError](err)
	_, newer := errors.AsType[*journal.NewerError](err)
	if err != nil && !damaged && !newer {
		return nil, err
	}
	earlier := Read(run.Name, past.Records, m.Source.Annotations[weft.ResumeIgnoreChangesAnnotation])
	if past.Source == nil {
		earlier.Barred = fmt.Sprintf("the journal of %s is gone, or cannot be read", run.Name)
	}
	return earlier, nil
}

// Recall implements engine.Memory.
func (m *Memory) Recall(work engine.Work) engine.Recollection {
	var misses []string
	if m.earlier != nil {
		found := m.earlier.recall(work)
		if found.Outcome != nil {
			return found
		}
		misses = append(misses, found.Why)
	}
	if work.Cache != nil && !m.Source.IsCleanup() {
		found := m.Cache.recall(m.Source.Namespace, work, m.Now())
		if found.Outcome != nil {
			return found
		}
		misses = append(misses, found.Why)
	}
	return engine.Recollection{Why: strings.Join(misses, "; ")}
}
