package resolve

import "encoding/json"

// Placements knows the decisions of Open Cluster Management.
type Placements interface {
	Decided(namespace, placement string) []string
	Awaited(namespace, placement string) string
}

// placement gives the decided clusters as a JSON array, once there are any.
func (r Resolver) placement(namespace, name string) ([]byte, error) {
	if r.Placements == nil {
		return nil, &NotYetError{Note: "only the controller knows a Placement's clusters"}
	}
	clusters := r.Placements.Decided(namespace, name)
	if len(clusters) == 0 {
		return nil, &NotYetError{Note: r.Placements.Awaited(namespace, name)}
	}
	return json.Marshal(clusters)
}
