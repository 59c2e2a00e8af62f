// The launcher runs a KFP component inside the user's image, which needs no shell.
package main

import (
	"os"

	"weft.dev/weft/internal/agent/launcher"
)

func main() { os.Exit(launcher.Main(os.Args[1:])) }
