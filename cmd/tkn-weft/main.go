// Command tkn-weft is the tkn plugin that starts, shows and steers Weft's runs. It also works alone.
package main

import (
	"context"
	"os"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/internal/kind/managedjob/kubectl"
)

func main() {
	if kubectl.Invoked(os.Args[0]) {
		os.Exit(kubectl.Main(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
	}
	os.Exit(cli.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
