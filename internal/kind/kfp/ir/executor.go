package ir

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/core/plan"
)

// Container is a program to run.
type Container struct {
	Image     string            `json:"image"`
	Command   []string          `json:"command"`
	Args      []string          `json:"args"`
	Env       []kfpvalue.EnvVar `json:"env"`
	Resources Resources         `json:"resources"`
}

// Resources has each amount twice: as a quantity, which may be a placeholder, and as the number that older SDKs write.
type Resources struct {
	CPURequest    string `json:"resourceCpuRequest"`
	CPULimit      string `json:"resourceCpuLimit"`
	MemoryRequest string `json:"resourceMemoryRequest"`
	MemoryLimit   string `json:"resourceMemoryLimit"`

	CoresRequest     float64 `json:"cpuRequest"`
	CoresLimit       float64 `json:"cpuLimit"`
	GigabytesRequest float64 `json:"memoryRequest"`
	GigabytesLimit   float64 `json:"memoryLimit"`

	Accelerator struct {
		Type     string `json:"resourceType"`
		Count    string `json:"resourceCount"`
		OldType  string `json:"type"`
		OldCount Int    `json:"count"`
	} `json:"accelerator"`
}

// Importer makes an artifact of a URI.
type Importer struct {
	URI      RuntimeValue          `json:"artifactUri"`
	Type     ArtifactType          `json:"typeSchema"`
	Metadata map[string]plan.Value `json:"metadata"`
	Reimport bool                  `json:"reimport"`
	Download bool                  `json:"downloadToWorkspace"`
}

// Int is a whole number, which protobuf's JSON writes as 3, 3.0 or "3".
type Int int64

// UnmarshalJSON implements json.Unmarshaler.
func (i *Int) UnmarshalJSON(data []byte) error {
	const exact = 1 << 53
	text := strings.Trim(string(data), `"`)
	if text == "null" {
		return nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > exact {
		return fmt.Errorf("%.40s is not a whole number", data)
	}
	*i = Int(number)
	return nil
}
