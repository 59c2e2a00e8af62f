package request_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/request"
	"weft.dev/weft/internal/core/plan"
)

func TestSend(t *testing.T) {
	t.Setenv("TOKEN", "secret\n")
	var leaked atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { leaked.Store(r.Header.Get("Key") != "") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s <%s> <%s>", r.Method, r.Header.Get("Key"), body)
	})
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 2000)) })
	mux.Handle("/moved", http.RedirectHandler("/echo", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusFound))
	server := httptest.NewServer(mux)
	defer server.Close()

	secret := []data.Header{{Name: "Key", Value: "Bearer ", Secret: "TOKEN"}}
	when := func(source string) data.Expression {
		return data.Expression{Source: source, Variables: map[string]plan.Value{"item": plan.Int(404)}}
	}
	for _, c := range []struct {
		name string
		data.HTTPRequest
		results, failure string
	}{
		{"a Secret and a body", data.HTTPRequest{Method: "PUT", URL: "/echo", Headers: secret, Body: "text"}, "map[body:PUT <Bearer secret> <text> status:200]", ""},
		{"a bad status, without the query", data.HTTPRequest{Method: "GET", URL: "/absent?token=t"}, "map[body:404 page not found\n status:404]", `/absent gave 404 Not Found: "404 page not found\n"`},
		{"a status that is wanted", data.HTTPRequest{Method: "HEAD", URL: "/absent", SucceedWhen: when(`response.status == item && response.headers["content-type"].startsWith("text/")`)}, "map[body: status:404]", ""},
		{"a false condition", data.HTTPRequest{Method: "GET", URL: "/echo", SucceedWhen: when(`response.body == ""`)}, "map[body:GET <> <> status:200]", "succeedWhen is false"},
		{"a body is never cut short", data.HTTPRequest{Method: "GET", URL: "/large"}, "map[status:200]", ""},
		{"a redirect", data.HTTPRequest{Method: "GET", URL: "/moved", Headers: secret}, "map[body:GET <Bearer secret> <> status:200]", ""},
		{"a redirect that would drop the body", data.HTTPRequest{Method: "POST", URL: "/moved", Body: "text"}, "map[body: status:302]", "gave 302 Found"},
		{"a redirect that would pass the Secret on", data.HTTPRequest{Method: "GET", URL: "/away", Headers: secret}, "map[]", "must not get a header from a Secret"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.URL, c.Limits = server.URL+c.URL, data.RequestLimits{CELCost: 1000, ValueBytes: 1000}
			results, err := request.Send(t.Context(), c.HTTPRequest)
			if got := fmt.Sprint(results); got != c.results {
				t.Errorf("the results are %q, want %q", got, c.results)
			}
			if (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
				t.Errorf("the error is %v, want %q", err, c.failure)
			}
		})
	}
	if leaked.Load() {
		t.Error("the other server got the Secret")
	}
}
