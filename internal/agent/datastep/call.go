package datastep

import (
	"cmp"
	"context"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/plan"
)

// InstallWorker is a worker's first step. program is the agent's own file.
func (p Pod) InstallWorker(program string) error {
	return copyFile(program, p.path(data.AgentFile), 0o755)
}

// BeforeSteps does for a worker's call what weft-inputs and the first step do in a pod of the task's own.
func (p Pod) BeforeSteps(ctx context.Context, in data.Instruction) error {
	if err := p.makeStaging(); err != nil {
		return err
	}
	if err := p.stageInputs(ctx, in); err != nil {
		return err
	}
	return p.unpack(in)
}

// AfterSteps does what the last step and weft-outputs do, and returns the large results.
func (p Pod) AfterSteps(ctx context.Context, in data.Instruction, failed bool) (map[string]plan.Value, error) {
	packErr := p.pack(in, failed)
	if err := p.removeOutputResults(in); err != nil {
		return nil, err
	}
	large, err := p.collect(ctx, in, failed || packErr != nil)
	return large, cmp.Or(packErr, err)
}
