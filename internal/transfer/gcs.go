package transfer

import (
	"context"
	"fmt"

	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
)

const gcsScope = "https://www.googleapis.com/auth/devstorage.read_write"

func openGCS(ctx context.Context, s secret, name string) (*blob.Bucket, error) {
	client, err := gcsClient(ctx, s)
	if err != nil {
		return nil, err
	}
	// The client carries the credentials. Without this, the library looks for others as well.
	options := &gcsblob.Options{ClientOptions: []option.ClientOption{option.WithoutAuthentication()}}
	return gcsblob.OpenBucket(ctx, client, name, options)
}

func gcsClient(ctx context.Context, s secret) (*gcp.HTTPClient, error) {
	switch {
	case s.gcsKey != "":
		account, err := google.JWTConfigFromJSON([]byte(s.gcsKey), gcsScope)
		if err != nil {
			return nil, fmt.Errorf("the storage Secret's gcs-key.json is not a service account's key: %w", err)
		}
		return gcp.NewHTTPClient(gcp.DefaultTransport(), account.TokenSource(ctx))
	case s.credentials == anonymous:
		return gcp.NewAnonymousHTTPClient(gcp.DefaultTransport()), nil
	case s.credentials == podIdentity:
		found, err := gcp.DefaultCredentials(ctx)
		if err != nil {
			return nil, fmt.Errorf("finding the pod's Google identity: %w", err)
		}
		return gcp.NewHTTPClient(gcp.DefaultTransport(), found.TokenSource)
	default:
		return nil, noCredentials("the key gcs-key.json")
	}
}
