package protocol_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"weft.dev/weft/internal/agent/protocol"
)

func TestParseRoot(t *testing.T) {
	for root, want := range map[string]string{
		"gs://models/a//":                     `gs://models/a// {}`,
		"s3://models?region=eu-west-1":        `s3://models {"region":"eu-west-1"}`,
		"s3://models/a?endpoint=store:9000":   `s3://models/a {"endpoint":"https://store:9000"}`,
		"s3://models?use_path_style=false":    `s3://models {"pathStyle":false}`,
		"s3://models?endpoint=http%3A%2F%2Fa": `s3://models {"endpoint":"http://a"}`,

		"minio://models?endpoint=store&disableSSL=true&s3ForcePathStyle=true&awssdk=v2": `minio://models {"endpoint":"http://store","pathStyle":true}`,
		"s3://models/team-a?region=eu-west-1&endpoint=http://seaweedfs.storage:8333":    `s3://models/team-a {"endpoint":"http://seaweedfs.storage:8333","region":"eu-west-1"}`,

		"s3://models?kmskeyid=1":       `remove "kmskeyid"`,
		"s3://models?disable_https=no": "set disable_https to true or false",
		"s3://models?endpoint=ftp://a": "set endpoint to a host",
		"s3://models?region=%zz":       "mend its query",
		"gs://models?region=eu":        "remove the query",
		"s3://models/../a":             `".." part`,
		"s3://?region=eu":              "name a bucket",
	} {
		uri, connection, err := protocol.ParseRoot(root)
		text, _ := json.Marshal(connection) // it has only strings and a flag
		got := fmt.Sprintf("%s %s", uri, text)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s; want %s", root, got, want)
		}
	}
}
