package compat

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// kfpSDKVariable names the KFP SDK's source: its folder kfp, or the folder that holds that.
	kfpSDKVariable   = "WEFT_KFP_SDK"
	registryVariable = "WEFT_REGISTRY"

	kfpSDKInImage = "/opt/kfp-sdk"
	// plainImage has BusyBox, bash and Python, with no SDK.
	plainImage = "python:3.11"
)

// makeOffline changes a container of the IR so that it runs with no internet.
// A Python component loses the wrapper that would pip-install the SDK, and gets an image that has it.
// If there is no SDK to make that image from, the file cannot run.
func (f *corpusFile) makeOffline(container map[string]any) {
	f.t.Helper()
	command, _ := container["command"].([]any)
	if len(command) > 3 && strings.Contains(fmt.Sprint(command[2]), "pip install") {
		command = command[3:]
		container["command"] = command
	}
	at := slices.IndexFunc(command, func(part any) bool { return strings.Contains(fmt.Sprint(part), ".executor_main") })
	if at < 0 {
		container["image"] = plainImage
		return
	}
	// Early SDKs had the module elsewhere.
	command[at] = strings.ReplaceAll(fmt.Sprint(command[at]), "kfp.components.executor_main", "kfp.dsl.executor_main")
	for _, variable := range []string{kfpSDKVariable, registryVariable} {
		if os.Getenv(variable) == "" {
			f.CannotRun("it needs an image with the KFP SDK, and " + variable + " is not set")
		}
	}
	image, err := kfpSDKImage()
	if err != nil {
		f.t.Fatalf("making an image from %s: %v", kfpSDKVariable, err)
	}
	container["image"] = image
}

// kfpSDKImage adds the SDK to the test cluster's Python image, and gives the name that a pod uses.
var kfpSDKImage = sync.OnceValues(func() (string, error) {
	archive, err := packSDK(os.Getenv(kfpSDKVariable))
	if err != nil {
		return "", err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive)), nil
	}, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return "", err
	}
	registry, err := name.NewRegistry(os.Getenv(registryVariable))
	if err != nil {
		return "", err
	}
	image, err := remote.Image(registry.Repo("test/python").Tag("latest"))
	if err != nil {
		return "", err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return "", err
	}
	// With _KFP_RUNTIME, which older SDKs do not set, it imports only the standard library.
	config := file.Config
	config.Env = append(slices.Clone(config.Env), "PYTHONPATH="+kfpSDKInImage, "_KFP_RUNTIME=true")
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return "", err
	}
	if image, err = mutate.Config(image, config); err != nil {
		return "", err
	}
	digest, err := image.Digest()
	if err != nil {
		return "", err
	}
	return "registry.test/test/kfp-sdk:" + digest.Hex, remote.Write(registry.Repo("test/kfp-sdk").Tag(digest.Hex), image)
})

// packScript writes a tar of the SDK, and of bytecode for all that a component imports. Without that, each pod
// would spend longer compiling than running. It leaves out times, so that one SDK always gives one image.
const packScript = `
import importlib.util, io, pathlib, py_compile, sys, tarfile, tempfile
source, target = sys.argv[1:]
sys.path.insert(0, source)
import kfp.dsl.executor_main, random, runpy

with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive, tempfile.TemporaryDirectory() as scratch:
    def add(name, file):
        entry, data = tarfile.TarInfo(name[1:]), pathlib.Path(file).read_bytes()
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))

    def in_image(file):
        old, new = (sys.prefix, "/usr/local") if file.startswith(sys.prefix + "/lib/") else (source, target)
        return new + file.removeprefix(old)

    for file in sorted(pathlib.Path(source, "kfp").rglob("*.py")):
        add(in_image(str(file)), file)
    for file in sorted({getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}):
        if file.endswith(".py"):
            compiled = py_compile.compile(file, scratch + "/pyc", in_image(file), invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
            add(importlib.util.cache_from_source(in_image(file)), compiled)
`

// packSDK uses the Python that the cluster's image was made from, so that the bytecode fits.
func packSDK(folder string) ([]byte, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(folder, "kfp")); err != nil {
		folder = filepath.Dir(folder)
	}
	var complaints strings.Builder
	python := exec.CommandContext(context.Background(), "image-python", "-I", "-S", "-B", "-c", packScript, folder, kfpSDKInImage)
	python.Env, python.Stderr = []string{"_KFP_RUNTIME=true"}, &complaints
	archive, err := python.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &complaints)
	}
	return archive, nil
}
