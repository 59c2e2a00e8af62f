// Transfer is the agent with the libraries for buckets, registries, CEL and the Kubernetes API.
package main

import (
	"os"

	"weft.dev/weft/internal/agent/request"

	"weft.dev/weft/internal/agent/command"
	"weft.dev/weft/internal/agent/transfer"
)

func main() {
	os.Exit(command.Main(os.Args[1:], command.Extras{Remote: transfer.NewRemote, Download: transfer.Download, Upload: transfer.Upload, Request: request.Run}))
}
