package executor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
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

// draft is the part of a pod that its author chose. Check makes one from constants alone, and Body from the task's inputs.
type draft struct {
	findings
	resolve func(ir.ParameterInput) (plan.Value, bool, error)
	expand  func(string) (string, error)

	main     tektonv1.Step
	before   []tektonv1.Step
	sidecars []tektonv1.Sidecar
	volumes  []corev1.Volume
	// aliases gives the volume of each Secret, ConfigMap and claim by the object's name, as an init container calls it.
	aliases  map[string]string
	template pod.Template
	// ownMounts are those of main before the launcher adds its own.
	ownMounts []corev1.VolumeMount
	// setting is hashed before the launcher adds its steps and the run's volumes.
	setting string
}

func newDraft(resolve func(ir.ParameterInput) (plan.Value, bool, error), expand func(string) (string, error)) *draft {
	return &draft{resolve: resolve, expand: expand, main: tektonv1.Step{Name: "main"}, aliases: map[string]string{}}
}

func (d *draft) addContainer(container *ir.Container) {
	d.main.Image = d.image("container.image", container.Image)

	const field = "container.resources."
	given, wanted := container.Resources, &d.main.ComputeResources
	d.amount(field+"resourceCpuRequest", &wanted.Requests, corev1.ResourceCPU, cmp.Or(given.CPURequest, cores(given.CoresRequest)))
	d.amount(field+"resourceCpuLimit", &wanted.Limits, corev1.ResourceCPU, cmp.Or(given.CPULimit, cores(given.CoresLimit)))
	d.amount(field+"resourceMemoryRequest", &wanted.Requests, corev1.ResourceMemory, cmp.Or(given.MemoryRequest, gigabytes(given.GigabytesRequest)))
	d.amount(field+"resourceMemoryLimit", &wanted.Limits, corev1.ResourceMemory, cmp.Or(given.MemoryLimit, gigabytes(given.GigabytesLimit)))

	accelerator := given.Accelerator
	kind, known := d.text(field+"accelerator.resourceType", cmp.Or(accelerator.Type, accelerator.OldType))
	if count := cmp.Or(accelerator.Count, strconv.FormatInt(int64(accelerator.OldCount), 10)); known && kind != "" {
		d.amount(field+"accelerator.resourceCount", &wanted.Limits, corev1.ResourceName(kind), count)
	}
}

func cores(count float64) string { return strconv.FormatFloat(count, 'f', -1, 64) }

// gigabytes gives whole bytes, since Kubernetes warns of a fraction of one.
func gigabytes(count float64) string { return strconv.FormatFloat(math.Round(count*1e9), 'f', 0, 64) }

func (d *draft) image(field, template string) string {
	image, known := d.text(field, template)
	if known && (image == "" || strings.ContainsAny(image, "$ \t\r\n")) {
		d.add(field, "%.200q is not the name of an image", image)
	}
	return image
}

// text fills in a field's placeholders, and reports whether it could.
func (d *draft) text(field, template string) (string, bool) {
	text, err := d.expand(template)
	if err == nil && hasPlaceholder(text) {
		err = fmt.Errorf("%.200q has a placeholder with no value; give the task that input", text)
	}
	return strings.TrimSpace(text), d.ok(field, err)
}

// amount sets a request or a limit, unless it is empty or zero.
func (d *draft) amount(field string, list *corev1.ResourceList, name corev1.ResourceName, template string) {
	text, known := d.text(field, template)
	if !known || text == "" {
		return
	}
	if amount, err := quantity(text); d.ok(field, err) && !amount.IsZero() {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = amount
	}
}

func quantity(text string) (resource.Quantity, error) {
	// Work on a quantity grows with its exponent, and the text may be a task's output.
	const longest, exponentDigits = 40, 2
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) <= longest && len(strings.TrimLeft(exponent, "+-")) <= exponentDigits {
		if amount, err := resource.ParseQuantity(text); err == nil && amount.Sign() >= 0 {
			return amount, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.100q is not a quantity; write one such as 2, 500m or 1Gi", text)
}

// value reads an input of the platform spec. An optional one that is absent leaves its feature out.
func (d *draft) value(field string, input *ir.ParameterInput) (plan.Value, bool) {
	value, present, err := d.resolve(*input)
	if err == nil && protocol.HoldsSpilled(value) {
		err = tooLarge("its value")
	}
	return value, d.ok(field, err) && present
}

// objectName gives the name of a Secret, a ConfigMap or a claim.
func (d *draft) objectName(field, name string, input *ir.ParameterInput) (string, bool) {
	if input != nil {
		value, present := d.value(field, input)
		if !present {
			return "", false
		}
		name = strings.TrimSpace(value.String())
	}
	return name, d.ok(field, checkName(name))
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
