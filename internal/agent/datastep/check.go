package datastep

import (
	"context"
	"math/big"

	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/agent/data"
)

// Check is the one step of the TaskRun with which the controller, which cannot reach a store, learns what that has.
func (p Pod) Check(ctx context.Context, check data.Check) error {
	store, err := p.openStore(check.Store, check.Namespace)
	if err != nil {
		return err
	}
	present := make([]bool, len(check.References))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelTransfers)
	for i, reference := range check.References {
		group.Go(func() (err error) {
			present[i], err = store.Has(ctx, reference)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var bits big.Int
	for i, has := range present {
		if has {
			bits.SetBit(&bits, i, 1)
		}
	}
	return p.writeResult(data.PresentResult, bits.Text(data.PresentBase))
}
