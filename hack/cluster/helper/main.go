// Command helper contains the small servers that the test cluster needs. It uses the standard library alone.
package main

import (
	"errors"
	"log"
	"os"
)

const usage = `usage:
  helper expose SOCKET ADDRESS                  forward a unix socket to a TCP address
  helper publish SOCKET...                      forward a loopback port to each socket, and print the addresses
  helper mirror ADDRESS REGISTRY CA_FILE        serve a registry over TLS under any name
  helper provision SERVER CA_FILE TOKENS DIR    give each PersistentVolumeClaim a directory`

func main() {
	log.Fatal(run(os.Args[1:]))
}

// run serves until something fails.
func run(args []string) error {
	switch n := len(args); {
	case n == 3 && args[0] == "expose":
		return expose(args[1], args[2])
	case n >= 2 && args[0] == "publish":
		return publish(args[1:])
	case n == 4 && args[0] == "mirror":
		return mirror(args[1], args[2], args[3])
	case n == 5 && args[0] == "provision":
		api, err := newClient(args[1], args[2], args[3])
		if err != nil {
			return err
		}
		return provisioner{api: api, dir: args[4]}.run()
	}
	return errors.New(usage)
}
