// Package execution defines the IDs by which KFPTasks name each other, in place of ML Metadata's numbers.
package execution

import (
	"errors"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ParamParent is the param that contains the ID of the enclosing DAG.
const ParamParent = "dag-execution-id"

// ID identifies a KFPTask's CustomRun. It has no namespace, so it can refer only to a run in the reader's own.
type ID struct {
	Name string
	UID  types.UID
	// Iteration, if set, picks one iteration of a loop, from 0.
	Iteration *int
	// Empty marks a loop with no items. The result iteration-count is the last index, and is 0 for both no items and one item.
	Empty bool
}

var format = regexp.MustCompile(`^([^/]+)/([-a-z0-9]{1,63})(?:/(empty|0|[1-9][0-9]{0,8}))?$`)

// Parse reads what String wrote.
func Parse(text string) (ID, error) {
	parts := format.FindStringSubmatch(text)
	if parts == nil || len(validation.IsDNS1123Subdomain(parts[1])) > 0 {
		return ID{}, errors.New("that is not an execution ID; pass the execution-id result of a ROOT_DAG or DAG task")
	}
	id := ID{Name: parts[1], UID: types.UID(parts[2]), Empty: parts[3] == "empty"}
	if index, err := strconv.Atoi(parts[3]); err == nil {
		id.Iteration = &index
	}
	return id, nil
}

func (id ID) String() string {
	text := id.Name + "/" + string(id.UID)
	switch {
	case id.Iteration != nil:
		return text + "/" + strconv.Itoa(*id.Iteration)
	case id.Empty:
		return text + "/empty"
	default:
		return text
	}
}

// At names one iteration of a loop.
func (id ID) At(index int) ID { return ID{Name: id.Name, UID: id.UID, Iteration: &index} }
