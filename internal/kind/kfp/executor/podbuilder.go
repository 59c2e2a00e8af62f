package executor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// podBuilder builds the part of a pod that the pipeline's author specified, and collects the problems in it. Check fills one from
// constants alone, and Body from the task's inputs.
type podBuilder struct {
	problemList
	resolve func(ir.ParameterInput) (plan.Value, bool, error)
	expand  func(string) (string, error)

	main      tektonv1.Step
	initSteps []tektonv1.Step
	sidecars  []tektonv1.Sidecar
	volumes   []corev1.Volume
	// aliases maps the name of each Secret, ConfigMap and claim to its volume's name. Init containers refer to volumes by the former.
	aliases  map[string]string
	template pod.Template
	// authoredMounts are main's mounts before the launcher's are added.
	authoredMounts []corev1.VolumeMount
	// podConfigHash is the result of hashPodConfig, for a task that is cached.
	podConfigHash string
}

func newPodBuilder(resolve func(ir.ParameterInput) (plan.Value, bool, error), expand func(string) (string, error)) *podBuilder {
	return &podBuilder{resolve: resolve, expand: expand, main: tektonv1.Step{Name: "main"}, aliases: map[string]string{}}
}

func (b *podBuilder) addContainer(container *ir.Container) {
	b.main.Image = b.resolveImage("container.image", container.Image)

	const field = "container.resources."
	given, wanted := container.Resources, &b.main.ComputeResources
	b.setQuantity(field+"resourceCpuRequest", &wanted.Requests, corev1.ResourceCPU, cmp.Or(given.CPURequest, cores(given.CoresRequest)))
	b.setQuantity(field+"resourceCpuLimit", &wanted.Limits, corev1.ResourceCPU, cmp.Or(given.CPULimit, cores(given.CoresLimit)))
	b.setQuantity(field+"resourceMemoryRequest", &wanted.Requests, corev1.ResourceMemory, cmp.Or(given.MemoryRequest, gigabytes(given.GigabytesRequest)))
	b.setQuantity(field+"resourceMemoryLimit", &wanted.Limits, corev1.ResourceMemory, cmp.Or(given.MemoryLimit, gigabytes(given.GigabytesLimit)))

	accelerator := given.Accelerator
	kind, known := b.resolveText(field+"accelerator.resourceType", cmp.Or(accelerator.Type, accelerator.OldType))
	if count := cmp.Or(accelerator.Count, strconv.FormatInt(int64(accelerator.OldCount), 10)); known && kind != "" {
		b.setQuantity(field+"accelerator.resourceCount", &wanted.Limits, corev1.ResourceName(kind), count)
	}
}

func cores(count float64) string { return strconv.FormatFloat(count, 'f', -1, 64) }

// gigabytes converts gigabytes to whole bytes, since Kubernetes warns about a fractional number of bytes.
func gigabytes(count float64) string { return strconv.FormatFloat(math.Round(count*1e9), 'f', 0, 64) }

func (b *podBuilder) resolveImage(field, template string) string {
	image, known := b.resolveText(field, template)
	if known && (image == "" || strings.ContainsAny(image, "$ \t\r\n")) {
		b.add(field, "%.200q is not the name of an image", image)
	}
	return image
}

// resolveText expands a field's placeholders. If it cannot, it records a problem and returns false.
func (b *podBuilder) resolveText(field, template string) (string, bool) {
	text, err := b.expand(template)
	if err == nil && hasPlaceholder(text) {
		err = fmt.Errorf("%.200q has a placeholder with no value; give the task that input", text)
	}
	b.addError(field, err)
	return strings.TrimSpace(text), err == nil
}

// setQuantity sets a request or a limit, unless it is empty or zero.
func (b *podBuilder) setQuantity(field string, list *corev1.ResourceList, name corev1.ResourceName, template string) {
	text, known := b.resolveText(field, template)
	if !known || text == "" {
		return
	}
	amount, err := quantity(text)
	b.addError(field, err)
	if err == nil && !amount.IsZero() {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = amount
	}
}

func quantity(text string) (resource.Quantity, error) {
	// Limit the length and the exponent. The text may be a task's output, and arithmetic on 1e999999999 is very slow.
	const longest, exponentDigits = 40, 2
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) <= longest && len(strings.TrimLeft(exponent, "+-")) <= exponentDigits {
		if amount, err := resource.ParseQuantity(text); err == nil && amount.Sign() >= 0 {
			return amount, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.100q is not a quantity; write one such as 2, 500m or 1Gi", text)
}

// resolveValue reads an input of the platform spec. It returns false if the input is invalid, which it records, or is optional and
// absent. The caller then leaves that setting out.
func (b *podBuilder) resolveValue(field string, input *ir.ParameterInput) (plan.Value, bool) {
	value, present, err := b.resolve(*input)
	if err == nil && protocol.ContainsSpilled(value) {
		err = tooLarge("its value")
	}
	b.addError(field, err)
	return value, err == nil && present
}

// resolveName returns the name of a Secret, a ConfigMap or a claim, from input if that is set. It fails as resolveValue does.
func (b *podBuilder) resolveName(field, name string, input *ir.ParameterInput) (string, bool) {
	if input != nil {
		value, present := b.resolveValue(field, input)
		if !present {
			return "", false
		}
		name = strings.TrimSpace(value.String())
	}
	err := checkName(name)
	b.addError(field, err)
	return name, err == nil
}

func checkName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.100q is not an object's name; use lower-case letters, digits, '-' and '.'", name)
	}
	return nil
}

// decode reads a Kubernetes type from a value or from its JSON text.
func decode[T any](value plan.Value) (T, error) {
	var decoded T
	if value.Kind == plan.String {
		var err error
		if value, err = plan.Parse(value.Text); err != nil {
			return decoded, fmt.Errorf("is not JSON: %w", err)
		}
	}
	decoder := json.NewDecoder(bytes.NewBufferString(kfpvalue.Plain(value).JSON()))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&decoded)
	return decoded, err
}

func (b *podBuilder) clone() *podBuilder {
	clone := *b
	clone.volumes, clone.problems = slices.Clip(b.volumes), slices.Clip(b.problems)
	return &clone
}
