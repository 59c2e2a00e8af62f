package runner

// prune deletes the oldest succeeded children beyond the number to keep. The journal has their outcomes.
func (p *pass) prune() {
	s := p.state
	// The last pass has no next one to leave the rest to.
	for calls := 0; calls < callsPerPass || s.engine.Done(); calls++ {
		if len(s.succeeded) <= s.source.Settings.KeepSucceeded || p.hold(s.pruning.until) {
			return
		}
		oldest := s.succeeded[0]
		if err := p.cluster.Children[oldest.Kind].Delete(p.ctx, p.run.Namespace, oldest); err != nil {
			p.suffer(&s.pruning, "prune "+oldest.Name, err)
			return
		}
		s.succeeded, s.pruning = s.succeeded[1:], setback{}
	}
	p.wakeAt(p.now)
}
