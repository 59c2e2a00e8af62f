package protocol

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Connection contains the connection settings from a pipeline root's query string. The storage Secret supplies any that are unset.
type Connection struct {
	Endpoint  string `json:"endpoint,omitempty"`
	Region    string `json:"region,omitempty"`
	PathStyle *bool  `json:"pathStyle,omitempty"`
}

// ParseRoot splits a pipeline root in object storage into its URI and the settings in its query. Artifact URIs omit the query.
func ParseRoot(root string) (uri string, connection Connection, err error) {
	uri, query, _ := strings.Cut(root, "?")
	_, location, _ := strings.Cut(uri, "://")
	location = strings.TrimRight(location, "/")
	switch {
	case !IsRemote(uri) || location == "" || location[0] == '/':
		err = errors.New("name a bucket with s3://, minio:// or gs://, or leave it empty to keep artifacts on a volume")
	case !fs.ValidPath(location) || location == ".":
		err = errors.New(`remove the empty, "." or ".." part of its path`)
	case query != "" && strings.HasPrefix(uri, "gs://"):
		err = errors.New("remove the query, which only s3:// and minio:// take")
	default:
		connection, err = parseConnection(query)
	}
	return uri, connection, err
}

// parseConnection accepts both the old and the new spelling of Kubeflow's query keys.
func parseConnection(query string) (Connection, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return Connection{}, fmt.Errorf("mend its query: %w", err)
	}
	var c Connection
	var plain, pathStyle bool
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch value := values.Get(key); key {
		case "region":
			c.Region = value
		case "endpoint":
			c.Endpoint = value
		case "disableSSL", "disable_https":
			plain, err = strconv.ParseBool(value)
		case "s3ForcePathStyle", "use_path_style":
			pathStyle, err = strconv.ParseBool(value)
			c.PathStyle = &pathStyle
		case "awssdk", "request_checksum_calculation", "response_checksum_validation": // Accepted and ignored.
		default:
			return Connection{}, fmt.Errorf("remove %.50q from its query, which may have region, endpoint, disable_https and use_path_style", key)
		}
		if err != nil {
			return Connection{}, fmt.Errorf("set %s to true or false", key)
		}
	}
	switch {
	case c.Endpoint == "":
		return c, nil
	case strings.Contains(c.Endpoint, "://"):
	case plain:
		c.Endpoint = "http://" + c.Endpoint
	default:
		c.Endpoint = "https://" + c.Endpoint
	}
	if !IsEndpoint(c.Endpoint) {
		return Connection{}, errors.New("set endpoint to a host, or to a URL that starts with http:// or https://")
	}
	return c, nil
}

// IsEndpoint reports whether text can be the URL of an S3 server.
func IsEndpoint(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
