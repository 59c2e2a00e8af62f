package transfer

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"cloud.google.com/go/storage"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/cenkalti/backoff/v5"
	"gocloud.dev/blob"
	"google.golang.org/api/googleapi"
)

// timing contains a transfer's timeouts and retry settings.
type timing struct {
	// initialBackoff is the wait before the first retry. It doubles each time, up to 30 times this value.
	initialBackoff time.Duration
	// idleTimeout closes a connection with no traffic. Tasks have no timeout by default, so a stalled one would hang forever.
	idleTimeout time.Duration
	// chunkRetryDeadline limits how long Google's library retries one chunk of an upload, which it does even with retries off.
	chunkRetryDeadline time.Duration

	beforeProgram, afterProgram retryPolicy
}

var defaultTiming = timing{
	initialBackoff: time.Second, idleTimeout: 2 * time.Minute, chunkRetryDeadline: 10 * time.Second,
	// About 15 seconds in all. The program has not run yet, so a failure loses no work.
	beforeProgram: retryPolicy{maxTries: 5},
	// About five minutes in all, which is enough to restart a server or renew the Secret.
	afterProgram: retryPolicy{maxTries: 15, retryRejections: true},
}

func (t timing) backOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: t.initialBackoff, MaxInterval: 30 * t.initialBackoff, Multiplier: 2, RandomizationFactor: 0.25}
}

// retryPolicy says how often a call is tried.
type retryPolicy struct {
	maxTries uint
	// retryRejections also retries errors that are normally final, such as a 403.
	retryRejections bool
}

// withRetries calls do with a location's bucket until it succeeds or the policy gives up.
func (s *buckets) withRetries(ctx context.Context, l location, p retryPolicy, do func(*blob.Bucket) error) error {
	return s.timing.retry(ctx, p, func() error {
		bucket, err := s.open(ctx, l)
		if err != nil {
			return configError{err}
		}
		return do(bucket)
	})
}

// configError is a fault in the storage Secret. Like a rejection, it passes only if someone corrects it.
type configError struct{ error }

// retry calls do until it succeeds or the policy gives up. Errors of the local disk are never retried.
func (t timing) retry(ctx context.Context, p retryPolicy, do func() error) error {
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		err = do()
		_, local := errors.AsType[*fs.PathError](err)
		_, misconfigured := errors.AsType[configError](err)
		if local || !p.retryRejections && (misconfigured || isRejection(err)) {
			return none, backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(t.backOff()), backoff.WithMaxTries(p.maxTries), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, pause time.Duration) {
			log.Printf("trying again in %v: %v", pause.Round(time.Millisecond), err)
		}))
	return err
}

// statusOf returns the HTTP status behind an error, or 0. gocloud's own codes are unreliable: it reports NotFound for any S3 error
// with "301" in its text, and for a 403 from GCS.
func statusOf(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		return response.HTTPStatusCode()
	}
	if response, ok := errors.AsType[*googleapi.Error](err); ok {
		return response.Code
	}
	if response, ok := errors.AsType[*transport.Error](err); ok {
		return response.StatusCode
	}
	if response, ok := errors.AsType[statusError](err); ok {
		return int(response)
	}
	if errors.Is(err, storage.ErrObjectNotExist) || errors.Is(err, storage.ErrBucketNotExist) {
		return http.StatusNotFound
	}
	return 0
}

func isRejection(err error) bool {
	status := statusOf(err)
	return status >= 300 && status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}
