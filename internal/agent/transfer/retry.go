package transfer

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"net"
	"net/http"
	"time"

	"cloud.google.com/go/storage"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/cenkalti/backoff/v5"
	"gocloud.dev/blob"
	"google.golang.org/api/googleapi"
)

// pace is how long a transfer waits.
type pace struct {
	// pause comes before the first retry, and doubles up to 30 times that.
	pause time.Duration
	// silence is how long a connection may carry nothing. A task has no timeout unless it sets one.
	silence time.Duration
	// chunk is how long Google's library repeats one chunk of an upload, which it does whatever its retry policy.
	chunk time.Duration

	beforeProgram, afterProgram patience
}

var realPace = pace{
	pause: time.Second, silence: 2 * time.Minute, chunk: 10 * time.Second,
	// 15 seconds. A failure then loses no work.
	beforeProgram: patience{tries: 5},
	// Five minutes, which is time to restart a server or to renew the Secret.
	afterProgram: patience{tries: 15, evenRefusals: true},
}

func (p pace) backOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: p.pause, MaxInterval: 30 * p.pause, Multiplier: 2, RandomizationFactor: 0.25}
}

// patience is how often a call is tried.
type patience struct {
	tries uint
	// evenRefusals also repeats what the server refused outright.
	evenRefusals bool
}

// call repeats a call to a location's bucket until it succeeds, or patience ends.
func (s *store) call(ctx context.Context, l location, p patience, do func(*blob.Bucket) error) error {
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		bucket, err := s.open(ctx, l)
		if err == nil {
			err = do(bucket)
		}
		_, local := errors.AsType[*fs.PathError](err)
		if local || !p.evenRefusals && (bucket == nil || isRefusal(err)) {
			return none, backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithBackOff(s.pace.backOff()), backoff.WithMaxTries(p.tries), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, pause time.Duration) {
			log.Printf("trying again in %v: %v", pause.Round(time.Millisecond), err)
		}))
	return err
}

// statusOf gives the HTTP status behind an error, or 0. gocloud's own codes cannot be trusted:
// its NotFound is also any S3 error with "301" in its text, and Google's 403.
func statusOf(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		return response.HTTPStatusCode()
	}
	if response, ok := errors.AsType[*googleapi.Error](err); ok {
		return response.Code
	}
	if errors.Is(err, storage.ErrObjectNotExist) || errors.Is(err, storage.ErrBucketNotExist) {
		return http.StatusNotFound
	}
	return 0
}

func isRefusal(err error) bool {
	status := statusOf(err)
	return status >= 300 && status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

// limitSilence makes a transport give up on a server that has stopped answering.
func (p pace) limitSilence(transport *http.Transport) {
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{Conn: conn, silence: p.silence}, nil
	}
}

// watchedConn moves both deadlines at each call, since the read of an answer waits all through a long upload.
type watchedConn struct {
	net.Conn
	silence time.Duration
}

func (c watchedConn) Read(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // on a closed connection, Read fails too
	return c.Conn.Read(data)
}

func (c watchedConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Write(data)
}
