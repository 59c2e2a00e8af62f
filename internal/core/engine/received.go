package engine

import (
	"maps"

	"weft.dev/weft/internal/core/plan"
)

// Received reports results that a running child sent over its link. They become part of its outcome when it ends.
type Received struct {
	Child   string
	Results map[string]plan.Value
}

func (e Received) handle(r *Run) {
	n := r.live[e.Child]
	// A new leader reads the results again, since it cannot know whether the child was released.
	if n == nil || !n.runsChild() || n.stop.Mode >= plan.Cancel || maps.EqualFunc(r.received[n.child], e.Results, plan.Value.Equal) {
		return
	}
	if refused := limitResultDepth(r.limitResultSize(plan.Succeed(e.Results))); refused.State == plan.Failed {
		r.stopNode(n, plan.Stop{Mode: plan.Cancel, State: plan.Failed, Reason: refused.Reason, Message: refused.Message})
		return
	}
	r.emit(n, Record{Type: ResultsReceived, Results: e.Results})
}

// withResults returns an outcome with more results.
func withResults(outcome plan.Outcome, more map[string]plan.Value) plan.Outcome {
	if len(more) > 0 {
		all := make(map[string]plan.Value, len(outcome.Results)+len(more))
		maps.Copy(all, outcome.Results)
		maps.Copy(all, more)
		outcome.Results = all
	}
	return outcome
}

// endRecord returns the record that ends an attempt. It refers to the received results, so that the journal has each once.
func (r *Run) endRecord(n *node, recordType RecordType, outcome plan.Outcome) Record {
	record, received := Record{Type: recordType, Outcome: &outcome}, r.received[n.child]
	if len(received) == 0 {
		return record
	}
	outcome.Results, record.FromReceived = maps.Clone(outcome.Results), map[string]string{}
	for name, value := range outcome.Results {
		for sentAs, sent := range received {
			// A plan's Review may have renamed it. Take the first name, so that the record is always the same.
			if first, found := record.FromReceived[name]; (!found || sentAs < first) && value.Equal(sent) {
				record.FromReceived[name] = sentAs
				delete(outcome.Results, name)
			}
		}
	}
	return record
}

// outcomeIn reverses endRecord.
func (r *Run) outcomeIn(n *node, record *Record) *plan.Outcome {
	if len(record.FromReceived) == 0 {
		return record.Outcome
	}
	referred := make(map[string]plan.Value, len(record.FromReceived))
	for name, sentAs := range record.FromReceived {
		referred[name] = r.received[n.child][sentAs]
	}
	return new(withResults(*record.Outcome, referred))
}
