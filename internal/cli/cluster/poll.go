package cluster

import (
	"context"
	"time"
)

// Poll calls step until it is done. The controller writes a status at most once a second, so a watch would be no faster.
func Poll(ctx context.Context, step func() (done bool, err error)) error {
	const interval, outage = 500 * time.Millisecond, 2 * time.Minute
	for lastAnswer := time.Now(); ; {
		switch done, err := step(); {
		case err == nil && done:
			return nil
		case err == nil:
			lastAnswer = time.Now()
		case !IsTransient(err) || time.Since(lastAnswer) > outage:
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}
