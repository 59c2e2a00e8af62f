// Transfer is the agent with the libraries for buckets and registries.
package main

import (
	"os"

	"weft.dev/weft/internal/agent/command"
	"weft.dev/weft/internal/agent/transfer"
)

func main() {
	os.Exit(command.Main(os.Args[1:], command.Storage{Remote: transfer.NewRemote, Download: transfer.Download, Upload: transfer.Upload}))
}
