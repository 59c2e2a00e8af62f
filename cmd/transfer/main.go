// Transfer moves a KFP task's artifacts between its pod and object storage.
package main

import (
	"os"

	"weft.dev/weft/internal/agent/transfer"
)

func main() { os.Exit(transfer.Main(os.Args[1:])) }
