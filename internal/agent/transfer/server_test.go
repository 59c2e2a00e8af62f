package transfer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

const (
	bucketName = "pipelines"
	identities = `{"identities": [
	  {"name": "weft", "credentials": [{"accessKey": "weft", "secretKey": "weft-secret"}], "actions": ["Admin", "Read", "Write", "List"]},
	  {"name": "anonymous", "actions": ["Read"]}]}`
)

// server is a SeaweedFS on loopback, with one bucket that anyone may read and not list.
type server struct {
	endpoint string
	bucket   *blob.Bucket
}

func startServer(t *testing.T) server {
	t.Helper()
	if os.Getenv("WEFT_BIN") == "" {
		t.Skip("WEFT_BIN is not set; make test-storage fetches an S3 server and sets it")
	}
	dir := t.TempDir()
	write(t, dir, map[string]string{"s3.json": identities})
	args := []string{
		"server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.config=s3.json", "-s3.port.iceberg=0",
		"-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
	}
	services := []string{"s3", "master", "volume", "filer"}
	ports := freePorts(t, 2*len(services))
	for i, service := range services {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	weed := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("WEFT_BIN"), "weed"), args...)
	weed.Dir, weed.Stderr, weed.Env = dir, log, []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
	check(t, weed.Start())
	t.Cleanup(func() {
		_, _ = weed.Wait(), log.Close()
		// No flag moves these sockets.
		for i, service := range services {
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[2*i+1]))
		}
	})

	s := server{endpoint: fmt.Sprint("http://127.0.0.1:", ports[0])}
	s.bucket, err = openS3(t.Context(), bucketConfig{secret: secret{endpoint: s.endpoint, accessKey: "weft", secretKey: "weft-secret"}, bucket: bucketName, timing: testTiming})
	check(t, err)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if err = s.makeBucket(t.Context()); err == nil {
			return s
		}
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("the S3 server did not start: %v\n%s", err, text)
		}
	}
}

func (s server) makeBucket(ctx context.Context) error {
	var client *s3.Client
	s.bucket.As(&client)
	_, createErr := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(bucketName)})
	if err := s.bucket.WriteAll(ctx, "ready", []byte("yes"), nil); err != nil {
		return errors.Join(createErr, err)
	}
	return nil
}

func (s server) keys() map[string]string {
	return map[string]string{"endpoint": s.endpoint, "accesskey": "weft", "secretkey": "weft-secret\n"}
}

func freePorts(t *testing.T, count int) []int {
	t.Helper()
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
