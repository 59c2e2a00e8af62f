package runner

import (
	"slices"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
)

// lastReport repeats what the status already says, for a run whose journal cannot be read.
func (p *pass) lastReport() status.Report {
	details := status.Details(p.run)
	report := status.Report{Started: p.now, JournalBytes: max(details.JournalBytes, p.journalBytes)}
	report.Counts = engine.Counts(details.Counts)
	if started := p.run.Status.StartTime; started != nil {
		report.Started = started.Time
	}
	return report
}

func (p *pass) summarize(s *state) {
	s.summary = s.engine.Summary()
	if p.cluster.StatusFormatFor(&p.run.Spec).ListsChildren {
		s.latest = s.engine.LatestChildren()
	}
}

// reportProgress writes the status. If stored is false the newest records are not in the journal, so the status leaves
// them out.
func (p *pass) reportProgress(stored bool, notes ...string) error {
	s := p.state
	if stored {
		p.summarize(s)
	}
	children := s.children.Report()
	report := status.Report{
		Summary: s.summary, Children: s.latest, Started: s.source.Started, JournalBytes: p.journalBytes, Revision: p.revision,
		Notes: slices.Concat(p.notes, children.Notes, s.pools.Notes(), notes), Waiting: children.Waiting,
	}
	report.Counts.Running = max(0, report.Counts.Running-(children.NotCreated-s.pools.NotCreated())-s.pools.Queued())
	// The journal has the run's end, but a later write failed before its workers were closed.
	if s.pools.Workers() > 0 {
		report.Outcome = plan.Outcome{}
	}
	err := p.writeStatus(report)
	if kube.IsTooLarge(err) && len(report.Outcome.Results) > 0 {
		report.Outcome = plan.Fail(plan.ReasonLimitExceeded, "the results do not fit in the CustomRun; pass large data as files: %v", err)
		return p.writeStatus(report)
	}
	return err
}

func (p *pass) writeStatus(report status.Report) error {
	report.Format = p.cluster.StatusFormatFor(&p.run.Spec)
	report.CloudEvent = report.Outcome.State != "" && p.run.Labels[weft.RunLabel] == "" && p.cluster.Settings().Finished.CloudEventsSink != ""
	again, err := p.writer.Write(p.ctx, p.run, report, p.now)
	p.wakeAt(again)
	p.Done = err == nil && report.Outcome.State != ""
	if p.Done {
		p.cluster.Telemetry.Ended(p.ctx, p.run, report, p.parentTrace, p.now)
	}
	return err
}
