package artifactstore

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"weft.dev/weft/internal/agent/protocol"
)

// The schemes of a store, beside those of buckets.
const (
	SchemeClaim = "claim"
	SchemeOCI   = "oci"
)

// ClaimDir is where a step that uses a store on a PersistentVolumeClaim mounts that claim.
const ClaimDir = "/weft/store"

// URL says where a store is.
type URL struct {
	// Host is a bucket, a registry or a PersistentVolumeClaim. Path is a folder there, or the registry's repository.
	Scheme, Host, Path string
	// Connection is from the query of a bucket.
	Connection protocol.Connection
	// PlainHTTP is from the query of a registry.
	PlainHTTP bool
}

var (
	claimName  = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$`)
	bucketName = regexp.MustCompile(`^[-_.A-Za-z0-9]+$`)
	registry   = regexp.MustCompile(`^[-.A-Za-z0-9]+(:[0-9]+)?$`)
	repository = regexp.MustCompile(`^[a-z0-9][-_./a-z0-9]+$`)
)

// ParseURL reads a store's URL.
func ParseURL(text string) (u URL, err error) {
	location, query, _ := strings.Cut(text, "?")
	u.Scheme, location, _ = strings.Cut(location, "://")
	u.Host, u.Path, _ = strings.Cut(strings.TrimRight(location, "/"), "/")
	u.PlainHTTP = u.Scheme == SchemeOCI && query == "disable_https=true"
	switch {
	case protocol.IsRemote(text) && bucketName.MatchString(u.Host):
		_, u.Connection, err = protocol.ParseRoot(text)
	case u.Scheme != SchemeClaim && u.Scheme != SchemeOCI:
		err = errors.New("write s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, oci://REGISTRY/REPOSITORY or claim://NAME")
	case u.Path != "" && (!fs.ValidPath(u.Path) || u.Path == "."):
		err = errors.New(`remove the empty, "." or ".." part of its path`)
	case u.Scheme == SchemeClaim && (query != "" || !claimName.MatchString(u.Host) || strings.Contains(u.Path, "$(")):
		err = errors.New("write claim://, the name of a PersistentVolumeClaim, and perhaps a folder")
	case u.Scheme == SchemeOCI && (!registry.MatchString(u.Host) || !repository.MatchString(u.Path)):
		err = errors.New("write oci://, a registry, and a repository in lower case with no tag")
	case u.Scheme == SchemeOCI && query != "" && !u.PlainHTTP:
		err = errors.New("its query may only be disable_https=true")
	}
	if err != nil {
		return URL{}, fmt.Errorf("%.200q is not an artifact store; %w", text, err)
	}
	return u, nil
}

// IsClaimURL reports whether a text has the scheme of a PersistentVolumeClaim. The rest of it may be invalid.
func IsClaimURL(text string) bool { return strings.HasPrefix(text, SchemeClaim+"://") }

// OnClaim reports whether the store is on a PersistentVolumeClaim.
func (u URL) OnClaim() bool { return u.Scheme == SchemeClaim }

// String leaves out the query.
func (u URL) String() string { return strings.TrimSuffix(u.Scheme+"://"+u.Host+"/"+u.Path, "/") }

// ClaimURL returns the URL of a folder of a PersistentVolumeClaim. folder may be empty.
func ClaimURL(claim, folder string) string {
	return URL{Scheme: SchemeClaim, Host: claim, Path: strings.Trim(folder, "/")}.String()
}
