// Package command is the agent's command line. The controller and the CLI write it, and no person does.
package command

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/datastep"
	"weft.dev/weft/internal/agent/helper"
	"weft.dev/weft/internal/agent/launcher"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/agent/process"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/agent/worker"
)

// Extras is what the larger build of the agent adds. The smaller one passes the zero value.
type Extras struct {
	// Remote reaches buckets and registries with a mounted Secret. store, which may be empty, says how to reach its own bucket.
	Remote func(secretDir, store string) artifactstore.Remote
	// Download and Upload are those steps of a KFP task.
	Download, Upload func(ctx context.Context, pod launcher.Pod, secretDir string) error
	// Request is the step of an http task or a resource task.
	Request func(ctx context.Context, command string, args []string) error
}

func (s Extras) remoteFor(store string) artifactstore.Remote {
	if s.Remote == nil {
		return nil
	}
	return s.Remote(protocol.SecretDir, store)
}

// Main runs a command line, and returns its exit code.
func Main(args []string, extras Extras) int {
	log.SetFlags(0)
	var pod datastep.Pod
	// These run the user's program, which keeps the image's umask and gets the signals.
	switch {
	case len(args) >= 1 && args[0] == data.CommandStep:
		return pod.Report(pod.Step(args[1:]))
	case len(args) >= 2 && args[0] == data.CommandScript:
		return pod.Report(pod.Script(args[1], args[2:]))
	case (len(args) == 3 || len(args) == 4) && args[0] == "run":
		kfp := launcher.Pod{SharedDir: args[1], ResultFile: args[2]}
		if len(args) == 4 {
			kfp.VolumeDir = args[3]
		}
		return kfp.Report("launcher", kfp.Run())
	case len(args) == 1 && args[0] == data.CommandWorker:
		runtime.GOMAXPROCS(1) // a call's turns come one after another, and each would wake a second thread
		return untilSignalled(func(ctx context.Context) int {
			return exitCode(worker.Worker{Pod: pod.WithSidecar(), Log: os.Stdout}.Serve(ctx, linkSocket(pod)))
		})
	case len(args) == 0:
		return usage()
	}
	// The next step may run as any user.
	syscall.Umask(0)
	return untilSignalled(func(ctx context.Context) int { return runOwnStep(ctx, args[0], args[1:], extras) })
}

// untilSignalled gives a command that a signal has cut short the exit code of SIGTERM. An evicted pod may be gone before the
// controller reads it, and the code then tells the eviction from a failure.
func untilSignalled(run func(context.Context) int) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	code := run(ctx)
	if code != 0 && ctx.Err() != nil {
		return process.CodeSignalled + int(syscall.SIGTERM)
	}
	return code
}

// runOwnStep runs a command of a container that has Weft's image.
func runOwnStep(ctx context.Context, name string, args []string, extras Extras) int {
	var pod datastep.Pod
	switch {
	case name == data.CommandInputs, name == data.CommandOutputs:
		in, err := argument.Decode[data.Instruction](args)
		pod.Remote = extras.remoteFor(in.Store)
		if err == nil && name == data.CommandInputs {
			err = pod.Inputs(ctx, in, "/proc/self/exe")
		} else if err == nil {
			err = pod.Outputs(ctx, in)
		}
		return pod.Report(err)
	case name == data.CommandCheck:
		check, err := argument.Decode[data.Check](args)
		if err == nil {
			pod.Remote = extras.remoteFor(check.Store)
			err = pod.Check(ctx, check)
		}
		return pod.Report(err)
	case (name == data.CommandHTTP || name == data.CommandResource) && extras.Request != nil:
		return pod.Report(extras.Request(ctx, name, args))
	case name == data.CommandInstallWorker:
		return exitCode(pod.InstallWorker("/proc/self/exe"))
	case name == data.CommandStore:
		in, err := argument.Decode[data.Instruction](args)
		if err == nil {
			pod.Remote = extras.remoteFor(in.Store)
			err = pod.ServeStore(ctx, in)
		}
		return exitCode(err)
	case name == data.CommandLink:
		runtime.GOMAXPROCS(1) // otherwise each message wakes a second thread
		return exitCode(link.Relay(linkSocket(pod), os.Stdin, os.Stdout))
	case name == helper.CommandIdle:
		<-ctx.Done()
		return 0
	case name == helper.CommandServe:
		log.SetOutput(io.Discard) // the CLI shows the standard error as the cause of a failure
		return exitCode(pod.Serve(ctx, os.Stdin, os.Stdout, extras.remoteFor))
	case name == "install" && len(args) >= 3:
		kfp := launcher.Pod{SharedDir: args[0]}
		return kfp.Report("launcher", kfp.Install(args[1], args[2:]))
	case (name == "download" || name == "upload") && len(args) == 3 && extras.Download != nil:
		kfp, transfer := launcher.Pod{SharedDir: args[0], ResultFile: args[1]}, extras.Download
		if name == "upload" {
			transfer = extras.Upload
		}
		err := pod.RemoveResultLinks()
		if err == nil {
			err = transfer(ctx, kfp, args[2])
		}
		return kfp.Report("transfer", err)
	default:
		return usage()
	}
}

func linkSocket(pod datastep.Pod) string {
	if name := os.Getenv(data.WorkerVariable); name != "" {
		return link.WorkerSocket(name)
	}
	return pod.Socket()
}

func exitCode(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func usage() int {
	fmt.Fprintln(os.Stderr, "This is Weft's agent. It runs in the pods of tasks, where Weft's controller writes its command line.")
	return 2
}
