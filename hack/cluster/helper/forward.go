package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"strings"
)

// expose is the cluster's half of a forwarded port. Unix sockets cross network namespaces.
func expose(socket, address string) error {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	return forward(listener, "tcp", address)
}

// publish is the host's half.
func publish(sockets []string) error {
	failed := make(chan error)
	addresses := make([]string, len(sockets))
	for i, socket := range sockets {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		addresses[i] = listener.Addr().String()
		go func() { failed <- forward(listener, "unix", socket) }()
	}
	fmt.Println(strings.Join(addresses, " "))
	return <-failed
}

func forward(listener net.Listener, network, address string) error {
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		go relay(client, network, address)
	}
}

func relay(client net.Conn, network, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial(network, address)
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = server.Close() }()

	sent := make(chan struct{})
	go func() {
		pipe(server, client)
		close(sent)
	}()
	pipe(client, server)
	<-sent
}

// pipe passes on the end of the stream too, and leaves the other direction open.
func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from) // either peer may hang up at any time
	if half, ok := to.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}
