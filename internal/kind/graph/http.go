package graph

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

func (e *evaluator) httpStep() (step requestStep, err error) {
	written := e.task.HTTP
	request := data.HTTPRequest{Method: httpMethod(written), Limits: e.requestLimits()}
	if request.URL, err = e.expandURL(written.URL); err != nil {
		return step, fmt.Errorf("url: %w", err)
	}
	if request.SucceedWhen, err = e.forAgent(written.SucceedWhen); err != nil {
		return step, fmt.Errorf("succeedWhen: %w", err)
	}
	var env []corev1.EnvVar
	for i, header := range written.Headers {
		sent := data.Header{Name: header.Name}
		if sent.Value, err = e.expander().Text(header.Value); err != nil {
			return step, fmt.Errorf("headers[%d]: %w", i, err)
		}
		if header.SecretKeyRef != nil {
			sent.Secret = "WEFT_HEADER_" + strconv.Itoa(i)
			key, err := expanded(e.expander(), fmt.Sprintf("headers[%d]", i), header.SecretKeyRef)
			if err != nil {
				return step, err
			}
			env = append(env, corev1.EnvVar{Name: sent.Secret, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}})
		}
		request.Headers = append(request.Headers, sent)
	}
	if written.Body != nil {
		body, err := e.expandData(treeOf(written.Body))
		if err != nil {
			return step, fmt.Errorf("body: %w", err)
		}
		request.Body = body.String()
		if body.Kind != plan.String && !slices.ContainsFunc(request.Headers, func(h data.Header) bool { return strings.EqualFold(h.Name, "Content-Type") }) {
			request.Headers = append(request.Headers, data.Header{Name: "Content-Type", Value: "application/json"})
		}
	}
	step, err = newRequestStep(data.CommandHTTP, request)
	step.env, step.small, step.large = env, []string{data.StatusResult}, []string{data.BodyResult}
	return step, err
}

func httpMethod(request *v1alpha1.HTTPTask) string {
	if request.Body != nil {
		return cmp.Or(request.Method, http.MethodPost)
	}
	return cmp.Or(request.Method, http.MethodGet)
}

// urlParts splits a URL, as it is written, into what names the server, the path, and the query.
var urlParts = regexp.MustCompile(`(?s)^((?:[^/?]*://)?[^/?]*)([^?]*)(.*)$`)

// expandURL encodes the values in the path and the query, so that one cannot add a parameter or lead to another path.
func (e *evaluator) expandURL(written string) (string, error) {
	escapePath := func(text string) (string, error) {
		segments := strings.Split(text, "/")
		for i, segment := range segments {
			segments[i] = url.PathEscape(segment)
		}
		if slices.Contains(segments, "..") {
			return "", fmt.Errorf("the value %.100q would leave the path; pass one with no .. in it", text)
		}
		return strings.Join(segments, "/"), nil
	}
	encodings := []func(string) (string, error){
		func(text string) (string, error) { return text, nil }, escapePath, func(text string) (string, error) { return url.QueryEscape(text), nil },
	}
	var whole strings.Builder
	for i, part := range urlParts.FindStringSubmatch(written)[1:] {
		expander := e.expander()
		expander.Lookup = func(r expr.Reference) (plan.Value, error) {
			value, err := e.lookup(r)
			if err != nil {
				return value, err
			}
			// A result that echo wrote ends in a newline.
			text, err := encodings[i](strings.TrimSuffix(value.String(), "\n"))
			return plan.Text(text), err
		}
		text, err := expander.Text(part)
		if err != nil {
			return "", err
		}
		whole.WriteString(text)
	}
	return whole.String(), checkHTTPURL(whole.String())
}

func checkHTTPURL(text string) error {
	parsed, err := url.Parse(text)
	if failure, wrapped := errors.AsType[*url.Error](err); wrapped {
		return fmt.Errorf("%.200q is not a URL: %w", text, failure.Err)
	}
	if parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return fmt.Errorf("got %.200q; start it with http://HOST or https://HOST", text)
	}
	return nil
}
