package resolve

import "context"

// Placements knows the decisions of Open Cluster Management.
type Placements interface {
	// Selected names all the clusters of a Placement, or else says what it waits for.
	Selected(namespace, placement string) (clusters []string, awaited string, err error)
}

// readPlacement returns the decided clusters, once none is missing.
func readPlacement(_ context.Context, call Call, name string) ([]string, error) {
	clusters, awaited, err := call.Placements.Selected(call.Run.Namespace, name)
	if err == nil && len(clusters) == 0 {
		err = &NotYetError{Note: awaited}
	}
	return clusters, err
}
