package resolve

import "encoding/json"

// Placements knows the decisions of Open Cluster Management.
type Placements interface {
	// Selected names all the clusters of a Placement, or else says what it waits for.
	Selected(namespace, placement string) (clusters []string, awaited string, err error)
}

// placement gives the decided clusters as a JSON array, once none is missing.
func (r Resolver) placement(namespace, name string) ([]byte, error) {
	if r.Placements == nil {
		return nil, &NotYetError{Note: "only the controller knows a Placement's clusters"}
	}
	clusters, awaited, err := r.Placements.Selected(namespace, name)
	if err != nil {
		return nil, err
	}
	if len(clusters) == 0 {
		return nil, &NotYetError{Note: awaited}
	}
	return json.Marshal(clusters)
}
