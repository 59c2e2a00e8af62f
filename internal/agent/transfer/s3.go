package transfer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"weft.dev/weft/internal/agent/protocol"
)

func openS3(ctx context.Context, s access) (*blob.Bucket, error) {
	options := s3.Options{Region: s.region}
	switch {
	case s.accessKey != "":
		options.Credentials = credentials.NewStaticCredentialsProvider(s.accessKey, s.secretKey, s.sessionToken)
	case s.credentials == anonymous:
		options.Credentials = aws.AnonymousCredentials{}
	case s.credentials == podIdentity:
		found, err := config.LoadDefaultConfig(ctx, config.WithRegion(s.region))
		if err != nil {
			return nil, fmt.Errorf("finding the pod's AWS identity: %w", err)
		}
		options.Credentials, options.Region = found.Credentials, found.Region
	default:
		return nil, noCredentials("the keys accesskey and secretkey")
	}
	options.Region = cmp.Or(options.Region, "us-east-1")
	if err := setEndpoint(&options, s); err != nil {
		return nil, err
	}
	// These few tries spare a large upload from starting again for one part.
	options.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return s.pace.pause / 4, nil })
	})
	// Many servers other than Amazon's refuse the checksums that the SDK would add.
	options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	return s3blob.OpenBucket(ctx, s3.New(options), s.bucket, &s3blob.Options{RequestChecksumCalculation: options.RequestChecksumCalculation})
}

func openMinIO(ctx context.Context, s access) (*blob.Bucket, error) {
	if s.endpoint == "" {
		return nil, errors.New("minio:// needs the key endpoint in the Secret that kfp-storage-secret names " +
			"(weft-object-storage by default), in the run's namespace, or a pipeline root with ?endpoint=")
	}
	return openS3(ctx, s)
}

func setEndpoint(options *s3.Options, s access) error {
	switch {
	case s.endpoint == "", s.endpoint == "https://s3.amazonaws.com": // That name serves only one region.
	case !protocol.IsEndpoint(s.endpoint):
		return errors.New("the storage Secret's endpoint must be a URL that starts with http:// or https://")
	default:
		options.BaseEndpoint, options.UsePathStyle = &s.endpoint, true
	}
	if s.pathStyle != nil {
		options.UsePathStyle = *s.pathStyle
	}
	client := awshttp.NewBuildableClient().WithTransportOptions(s.pace.limitSilence)
	if s.certificates != "" {
		trusted := x509.NewCertPool()
		if !trusted.AppendCertsFromPEM([]byte(s.certificates)) {
			return errors.New("the storage Secret's ca.crt holds no PEM certificate")
		}
		client = client.WithTransportOptions(func(transport *http.Transport) {
			transport.TLSClientConfig = &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}
		})
	}
	options.HTTPClient = checkedS3{client}
	return nil
}
