package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The values of the Secret's key "credentials", which applies when the Secret has no access key for the store.
const (
	podIdentity = "pod"
	anonymous   = "anonymous"
)

// secret is the mounted Secret that says how to reach object storage.
type secret struct {
	endpoint, region, certificates     string
	accessKey, secretKey, sessionToken string
	gcsKey                             string
	credentials                        string
	// username and password are for a registry.
	username, password string
}

// readSecret returns the keys for one bucket. A key with its name and a dot in front, such as lake.endpoint,
// replaces the plain one. Credentials are replaced all together.
func readSecret(dir, bucket string) (secret, error) {
	shared, sharedErr := readKeys(dir, "")
	s, err := readKeys(dir, keyPrefix(bucket))
	if err := errors.Join(sharedErr, err); err != nil {
		return secret{}, err
	}
	s.endpoint, s.region, s.certificates = cmp.Or(s.endpoint, shared.endpoint), cmp.Or(s.region, shared.region), cmp.Or(s.certificates, shared.certificates)
	if s.accessKey+s.gcsKey+s.credentials == "" {
		s.accessKey, s.secretKey, s.sessionToken, s.gcsKey, s.credentials = shared.accessKey, shared.secretKey, shared.sessionToken, shared.gcsKey, shared.credentials
	}
	return s, nil
}

// keyPrefix starts the keys of one bucket or registry. A Secret's key cannot contain the colon before a port.
func keyPrefix(host string) string { return strings.ReplaceAll(host, ":", "_") + "." }

func readKeys(dir, prefix string) (secret, error) {
	var s secret
	for key, field := range map[string]*string{
		"endpoint": &s.endpoint, "region": &s.region, "ca.crt": &s.certificates,
		"accesskey": &s.accessKey, "secretkey": &s.secretKey, "sessiontoken": &s.sessionToken,
		"gcs-key.json": &s.gcsKey, "credentials": &s.credentials, "username": &s.username, "password": &s.password,
	} {
		data, err := os.ReadFile(filepath.Join(dir, prefix+key))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENAMETOOLONG) {
			return secret{}, fmt.Errorf("reading the storage Secret: %w", err)
		}
		*field = strings.TrimSpace(string(data))
	}
	switch {
	case s.credentials != "" && s.credentials != podIdentity && s.credentials != anonymous:
		return secret{}, fmt.Errorf("the storage Secret's key %scredentials must be %s or %s", prefix, podIdentity, anonymous)
	case (s.accessKey == "") != (s.secretKey == ""):
		return secret{}, fmt.Errorf("the storage Secret needs both %saccesskey and %[1]ssecretkey, or neither", prefix)
	}
	return s, nil
}

// noCredentials is the error for a Secret that is missing or has no credentials. The SDKs' default search could find the node's
// credentials, so it runs only if the Secret asks for it.
func noCredentials(keys string) error {
	return fmt.Errorf("no credentials: in the run's namespace, give the Secret that kfp-storage-secret names "+
		"(weft-object-storage by default) %s, or set its key credentials to %s or %s", keys, podIdentity, anonymous)
}
