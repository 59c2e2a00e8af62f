package launcher

import (
	"fmt"
	"os"
)

const usage = `The launcher runs a KFP component. Weft's controller writes its command lines:
  launcher install SHARED_DIR ID INSTRUCTION...
  launcher run SHARED_DIR RESULT_FILE [VOLUME_DIR]`

// Main runs a command line, and returns its exit code.
func Main(args []string) int {
	const program = "launcher"
	switch {
	case len(args) >= 4 && args[0] == "install":
		pod := Pod{SharedDir: args[1]}
		return pod.Report(program, pod.Install(args[2], args[3:]))
	case (len(args) == 3 || len(args) == 4) && args[0] == "run":
		pod := Pod{SharedDir: args[1], ResultFile: args[2]}
		if len(args) == 4 {
			pod.VolumeDir = args[3]
		}
		return pod.Report(program, pod.Run())
	}
	fmt.Fprintln(os.Stderr, usage)
	return 2
}
