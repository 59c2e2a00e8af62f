package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
)

// A client is as much of a Kubernetes client as the provisioner needs.
type client struct {
	server, token string
	http          *http.Client
}

// newClient acts as the first user in the API server's token file.
func newClient(server, caFile, tokenFile string) (*client, error) {
	ca, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	tokens, err := os.ReadFile(tokenFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	token, _, _ := strings.Cut(string(tokens), ",")
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	return &client{server: server, token: token, http: &http.Client{Transport: transport}}, nil
}

func (c *client) create(resource string, object any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return c.call(http.MethodPost, resource, body, discard, http.StatusCreated, http.StatusConflict)
}

func (c *client) remove(resource, name string) error {
	return c.call(http.MethodDelete, resource+"/"+name, nil, discard, http.StatusOK, http.StatusAccepted, http.StatusNotFound)
}

// watch calls handle with every object, and then with every change except a deletion, until the stream or handle fails.
func watch[T any](c *client, resource string, handle func(T) error) error {
	return c.call(http.MethodGet, resource+"?watch=true", nil, func(body io.Reader) error {
		for events := json.NewDecoder(body); ; {
			var event struct {
				Type   string
				Object T
			}
			if err := events.Decode(&event); err != nil {
				return fmt.Errorf("watching %s: %w", resource, err)
			}
			if event.Type != "ADDED" && event.Type != "MODIFIED" {
				continue
			}
			if err := handle(event.Object); err != nil {
				return err
			}
		}
	}, http.StatusOK)
}

func (c *client) call(method, path string, body []byte, read func(io.Reader) error, accepted ...int) error {
	request, err := http.NewRequest(method, c.server+"/api/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if !slices.Contains(accepted, response.StatusCode) {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reason)
	}
	return read(response.Body)
}

func discard(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}
