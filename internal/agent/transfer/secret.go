package transfer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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
}

func readSecret(dir string) (secret, error) {
	var s secret
	for key, field := range map[string]*string{
		"endpoint": &s.endpoint, "region": &s.region, "ca.crt": &s.certificates,
		"accesskey": &s.accessKey, "secretkey": &s.secretKey, "sessiontoken": &s.sessionToken,
		"gcs-key.json": &s.gcsKey, "credentials": &s.credentials,
	} {
		data, err := os.ReadFile(filepath.Join(dir, key))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return secret{}, fmt.Errorf("reading the storage Secret: %w", err)
		}
		*field = strings.TrimSpace(string(data))
	}
	switch {
	case s.credentials != "" && s.credentials != podIdentity && s.credentials != anonymous:
		return secret{}, fmt.Errorf("the storage Secret's key credentials must be %s or %s", podIdentity, anonymous)
	case (s.accessKey == "") != (s.secretKey == ""):
		return secret{}, errors.New("the storage Secret needs both accesskey and secretkey, or neither")
	}
	return s, nil
}

// noCredentials is the error for a Secret that is missing or has no credentials. The SDKs' default search could find the node's
// credentials, so it runs only if the Secret asks for it.
func noCredentials(keys string) error {
	return fmt.Errorf("no credentials: in the run's namespace, give the Secret that kfp-storage-secret names "+
		"(weft-object-storage by default) %s, or set its key credentials to %s or %s", keys, podIdentity, anonymous)
}
