// The launcher is the agent without the libraries for buckets and registries. It is small, since every task that uses the
// agent gets a copy.
package main

import (
	"os"

	"weft.dev/weft/internal/agent/command"
)

func main() { os.Exit(command.Main(os.Args[1:], command.Extras{})) }
