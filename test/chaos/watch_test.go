package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
)

// change is one write to etcd, as its JSON gateway sends it.
type change struct {
	// Type is DELETE, or empty for a put.
	Type string
	KV   struct {
		Key, Value []byte
		Revision   revision `json:"mod_revision,string"`
	}
}

// watch feeds the history from etcd itself. A watch through the API server would end with it, and resume only from a
// new list. This one also orders the writes to all kinds, and its consecutive revisions prove that it misses none.
func (c *cluster) watch() {
	c.t.Helper()
	const everyKey = `{"create_request": {"key": "AA==", "range_end": "AA=="}}`
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", c.nodeFile("etcd.sock"))
	}}}
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, "http://localhost/v3/watch", strings.NewReader(everyKey))
	c.must(err)
	response, err := client.Do(request)
	c.must(err)
	c.background(func() error {
		defer response.Body.Close()
		return fmt.Errorf("the watcher stopped: %w", c.history.follow(json.NewDecoder(response.Body)))
	})
}

// follow returns only when the stream breaks.
func (h *history) follow(stream *json.Decoder) error {
	for {
		var message struct {
			Result *struct {
				Canceled bool
				Events   []change
			}
		}
		if err := stream.Decode(&message); err != nil {
			return err
		}
		if message.Result == nil || message.Result.Canceled {
			return errors.New("etcd ended the watch")
		}
		for _, event := range message.Result.Events {
			if err := h.apply(event); err != nil {
				return fmt.Errorf("%s: %w", event.KV.Key, err)
			}
		}
	}
}
