package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

func openS3(ctx context.Context, c bucketConfig) (*blob.Bucket, error) {
	options := s3.Options{Region: c.region}
	switch {
	case c.accessKey != "":
		options.Credentials = credentials.NewStaticCredentialsProvider(c.accessKey, c.secretKey, c.sessionToken)
	case c.credentials == anonymous:
		options.Credentials = aws.AnonymousCredentials{}
	case c.credentials == podIdentity:
		found, err := config.LoadDefaultConfig(ctx, config.WithRegion(c.region))
		if err != nil {
			return nil, fmt.Errorf("finding the pod's AWS identity: %w", err)
		}
		options.Credentials, options.Region = found.Credentials, found.Region
	default:
		return nil, noCredentials("the keys accesskey and secretkey")
	}
	options.Region = cmp.Or(options.Region, "us-east-1")
	if err := setEndpoint(&options, c); err != nil {
		return nil, err
	}
	// The SDK's own retries repeat a single part, so that one error does not restart a large upload.
	options.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return c.timing.initialBackoff / 4, nil })
	})
	// Many servers other than Amazon's reject the checksums that the SDK would add.
	options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	return s3blob.OpenBucket(ctx, s3.New(options), c.bucket, &s3blob.Options{RequestChecksumCalculation: options.RequestChecksumCalculation})
}

func openMinIO(ctx context.Context, c bucketConfig) (*blob.Bucket, error) {
	if c.endpoint == "" {
		return nil, errors.New("minio:// needs the key endpoint in the Secret that kfp-storage-secret names " +
			"(weft-object-storage by default), in the run's namespace, or a pipeline root with ?endpoint=")
	}
	return openS3(ctx, c)
}

func setEndpoint(options *s3.Options, c bucketConfig) error {
	switch {
	case c.endpoint == "", c.endpoint == "https://s3.amazonaws.com": // That host serves only one region, so let the SDK choose.
	case !protocol.IsEndpoint(c.endpoint):
		return errors.New("the storage Secret's endpoint must be a URL that starts with http:// or https://")
	default:
		options.BaseEndpoint, options.UsePathStyle = &c.endpoint, true
	}
	if c.pathStyle != nil {
		options.UsePathStyle = *c.pathStyle
	}
	configure, err := c.timing.transportOptions(c.certificates)
	if err == nil {
		options.HTTPClient = validatingS3Client{awshttp.NewBuildableClient().WithTransportOptions(configure)}
	}
	return err
}
