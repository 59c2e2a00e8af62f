// Package backoff spaces out the tries of a call that keeps failing.
package backoff

import "time"

const first, longest = 200 * time.Millisecond, 10 * time.Second

// Backoff is the state of one such call. The zero Backoff has not failed.
type Backoff struct {
	Delay time.Duration
	// Until is when the next try is due.
	Until time.Time
}

// Failed doubles the delay. Pass the time of the failure and not that of the call,
// or a call that is slow to fail would be due again as soon as it ends.
func (b Backoff) Failed(now time.Time) Backoff {
	delay := min(max(first, 2*b.Delay), longest)
	return Backoff{Delay: delay, Until: now.Add(delay)}
}
