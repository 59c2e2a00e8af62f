package request

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
)

// Send makes an http task's one request.
func Send(ctx context.Context, asked data.HTTPRequest) (Results, error) {
	request, err := http.NewRequestWithContext(ctx, asked.Method, asked.URL, strings.NewReader(asked.Body))
	if err != nil {
		return nil, err
	}
	for _, header := range asked.Headers {
		// A Secret that was made from a file ends in a newline.
		value := strings.TrimSpace(header.Value + os.Getenv(header.Secret))
		if request.Header.Add(header.Name, value); strings.EqualFold(header.Name, "Host") {
			request.Host = value
		}
	}
	// A query may have a token, and the log and the message are more widely read than the Graph.
	subject := fmt.Sprintf("%s %s://%s%s", asked.Method, request.URL.Scheme, request.URL.Host, request.URL.EscapedPath())
	response, err := (&http.Client{CheckRedirect: redirectPolicy(asked)}).Do(request)
	if failure, wrapped := errors.AsType[*url.Error](err); wrapped {
		return nil, fmt.Errorf("%s: %w", subject, failure.Err)
	}
	defer response.Body.Close()
	log.Printf("%s: %s", subject, response.Status)
	results := Results{data.StatusResult: strconv.Itoa(response.StatusCode)}
	// A result's name and the quotes around it count against the limit too.
	const margin = 64
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(asked.Limits.ValueBytes)))
	switch {
	case err != nil:
		return results, fmt.Errorf("%s: reading the body: %w", subject, err)
	case len(body) > asked.Limits.ValueBytes-margin || !utf8.Valid(body):
		log.Printf("there is no result body, since that is not UTF-8 text within max-value-bytes (%d); download it with an input's url", asked.Limits.ValueBytes)
	default:
		results[data.BodyResult] = string(body)
	}
	const shown = 200
	got := fmt.Sprintf("%s gave %s: %q", subject, response.Status, plain.FirstBytes(results[data.BodyResult], shown))
	if asked.SucceedWhen.Source == "" {
		if response.StatusCode/100 != 2 {
			err = errors.New(got)
		}
		return results, err
	}
	switch succeeded, err := isTrue(asked.SucceedWhen, "response", responseValue(response, results), asked.Limits); {
	case err != nil:
		return results, fmt.Errorf("succeedWhen: %w; %s", err, got)
	case !succeeded:
		return results, fmt.Errorf("succeedWhen is false; %s", got)
	default:
		return results, nil
	}
}

// redirectPolicy keeps Secrets to the server that the task names. Go would send any header but Authorization and Cookie on.
func redirectPolicy(asked data.HTTPRequest) func(*http.Request, []*http.Request) error {
	const mostRedirects = 10
	hasSecret := slices.ContainsFunc(asked.Headers, func(header data.Header) bool { return header.Secret != "" })
	return func(next *http.Request, earlier []*http.Request) error {
		switch first := earlier[0].URL; {
		case hasSecret && (next.URL.Host != first.Host || next.URL.Scheme != first.Scheme):
			return fmt.Errorf("it redirects to %s://%s, which must not get a header from a Secret; use that URL if it may", next.URL.Scheme, next.URL.Host)
		// After a 301, 302 or 303 to a POST, Go sends a GET with no body. Only a 303 says that the POST was carried out.
		case next.Method != earlier[len(earlier)-1].Method && next.Response.StatusCode != http.StatusSeeOther:
			return http.ErrUseLastResponse
		case len(earlier) >= mostRedirects:
			return fmt.Errorf("it redirects more than %d times", mostRedirects)
		default:
			return nil
		}
	}
}

func responseValue(response *http.Response, results Results) plan.Value {
	headers := map[string]plan.Value{}
	for name, values := range response.Header {
		headers[strings.ToLower(name)] = plan.Text(strings.Join(values, ", "))
	}
	fields := map[string]plan.Value{"status": plan.Int(int64(response.StatusCode)), "headers": plan.MapOf(headers)}
	if body, kept := results[data.BodyResult]; kept {
		fields["body"] = plan.Text(body)
	}
	return plan.MapOf(fields)
}
