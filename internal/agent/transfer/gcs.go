package transfer

import (
	"context"
	"fmt"
	"net/http"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
)

const gcsScope = "https://www.googleapis.com/auth/devstorage.read_write"

func openGCS(ctx context.Context, c bucketConfig) (*blob.Bucket, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	c.timing.setIdleTimeout(transport)
	// Fetch OAuth tokens through the same transport.
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: transport})
	authorized, err := gcsClient(ctx, c.secret, validatingGCSTransport{transport})
	if err != nil {
		return nil, err
	}
	// The client carries the credentials. Without the second option, the library looks for others as well.
	client, err := storage.NewClient(ctx, option.WithHTTPClient(&authorized.Client), option.WithoutAuthentication())
	if err != nil {
		return nil, err
	}
	// The library would retry forever, so leave retries to withRetries.
	client.SetRetry(storage.WithPolicy(storage.RetryNever))
	return gcsblob.OpenBucket(ctx, nil, c.bucket, &gcsblob.Options{Client: client})
}

// setChunkRetryDeadline is a BeforeWrite hook that limits how long Google's library retries a chunk. It does nothing for S3.
func (t timing) setChunkRetryDeadline(as func(any) bool) error {
	var writer *storage.Writer
	if as(&writer) {
		writer.ChunkRetryDeadline = t.chunkRetryDeadline
	}
	return nil
}

func gcsClient(ctx context.Context, s secret, transport http.RoundTripper) (*gcp.HTTPClient, error) {
	switch {
	case s.gcsKey != "":
		account, err := google.JWTConfigFromJSON([]byte(s.gcsKey), gcsScope)
		if err != nil {
			return nil, fmt.Errorf("the storage Secret's gcs-key.json is not a service account's key: %w", err)
		}
		return gcp.NewHTTPClient(transport, account.TokenSource(ctx))
	case s.credentials == anonymous:
		return gcp.NewAnonymousHTTPClient(transport), nil
	case s.credentials == podIdentity:
		found, err := gcp.DefaultCredentials(ctx)
		if err != nil {
			return nil, fmt.Errorf("finding the pod's Google identity: %w", err)
		}
		return gcp.NewHTTPClient(transport, found.TokenSource)
	default:
		return nil, noCredentials("the key gcs-key.json")
	}
}
