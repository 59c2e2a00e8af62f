package datastep

import (
	"context"
	"math/big"
	"strings"

	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
)

// Check is the one step of the TaskRun with which the controller, which cannot reach a store, learns what that has.
func (p Pod) Check(ctx context.Context, check data.Check) error {
	store, err := p.openStore(check.Store, check.Namespace)
	if err != nil {
		return err
	}
	present := make([]bool, len(check.Wanted))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelTransfers)
	for i, wanted := range check.Wanted {
		group.Go(func() (err error) {
			present[i], err = p.has(ctx, store, wanted)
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

// has counts a folder's files, since a bucket's expiry deletes them one by one.
func (p Pod) has(ctx context.Context, store *artifactstore.Store, wanted data.Stored) (bool, error) {
	var files int
	var err error
	switch {
	case wanted.Folder == "":
		return store.Has(ctx, wanted.Archive)
	case store.URL.OnClaim():
		files, err = protocol.CountFiles(p.path(artifactstore.ClaimDir, store.URL.Path, strings.TrimPrefix(wanted.Folder, protocol.ArtifactsDir)))
	default:
		files, err = p.Remote.CountFiles(ctx, wanted.Folder)
	}
	return files >= wanted.Files, err
}
