package transfer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"time"
)

// setIdleTimeout makes a transport give up on a server that has stopped answering.
func (t timing) setIdleTimeout(transport *http.Transport) {
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return idleTimeoutConn{Conn: conn, idleTimeout: t.idleTimeout}, nil
	}
}

// idleTimeoutConn extends both the read and the write deadline on every call. During a long upload, a Read is already waiting for
// the response, and must not time out while Writes make progress.
type idleTimeoutConn struct {
	net.Conn
	idleTimeout time.Duration
}

func (c idleTimeoutConn) Read(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.idleTimeout)) // on a closed connection, Read fails too
	return c.Conn.Read(data)
}

func (c idleTimeoutConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.idleTimeout))
	return c.Conn.Write(data)
}

// transportOptions returns a function that sets the idle timeout and, if there are any, the only certificates to trust.
func (t timing) transportOptions(certificates string) (func(*http.Transport), error) {
	trusted := x509.NewCertPool()
	if certificates != "" && !trusted.AppendCertsFromPEM([]byte(certificates)) {
		return nil, errors.New("the storage Secret's ca.crt holds no PEM certificate")
	}
	return func(transport *http.Transport) {
		t.setIdleTimeout(transport)
		if certificates != "" {
			transport.TLSClientConfig = &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}
		}
	}, nil
}
