// Package request is what the agent does in the step of an http task or a resource task. That step has the task's
// ServiceAccount, Secrets and network, which the controller must not use.
package request

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// Run carries out data.CommandHTTP or data.CommandResource, and writes its results, also after a failure.
func Run(ctx context.Context, command string, args []string) error {
	run := decodeAnd(Send)
	if command == data.CommandResource {
		run = decodeAnd(actInCluster)
	}
	results, err := run(ctx, args)
	for name, text := range results {
		if err := os.WriteFile(filepath.Join(data.ResultsDir, name), []byte(text), 0o644); err != nil {
			return fmt.Errorf("writing result %q: %w", name, err)
		}
	}
	return err
}

// Results are a step's, by name.
type Results map[string]string

func decodeAnd[T any](run func(context.Context, T) (Results, error)) func(context.Context, []string) (Results, error) {
	return func(ctx context.Context, args []string) (Results, error) {
		request, err := argument.Decode[T](args)
		if err != nil {
			return nil, err
		}
		return run(ctx, request)
	}
}

func evaluate(expression data.Expression, name string, subject plan.Value, limits data.RequestLimits) (plan.Value, error) {
	program, err := expr.ParseCEL(expression.Source)
	if err != nil {
		return plan.Value{}, err
	}
	variables := map[string]plan.Value{name: subject}
	maps.Copy(variables, expression.Variables)
	quoted := expr.Expander{MaxBytes: limits.ValueBytes, Lookup: func(r expr.Reference) (plan.Value, error) { return plan.Text(expression.Quoted[r.Source]), nil }}
	return program.Eval(variables, quoted, expr.Limits{Cost: limits.CELCost, MaxBytes: limits.ValueBytes})
}

func isTrue(expression data.Expression, name string, subject plan.Value, limits data.RequestLimits) (bool, error) {
	value, err := evaluate(expression, name, subject, limits)
	if err != nil {
		return false, err
	}
	return expr.AsBool(value)
}
