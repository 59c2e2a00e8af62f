// Package cycle finds a cycle in a directed graph, such as that of tasks which wait for each other.
package cycle

// Find returns the first cycle that can be reached from the starts, as a path that ends where it began, or nil.
func Find[Vertex comparable](starts []Vertex, next func(Vertex) []Vertex) []Vertex {
	return first(starts, next, func(Vertex) bool { return true })
}

// Through is Find for a cycle that begins and ends at start. It ignores any other cycle.
func Through[Vertex comparable](start Vertex, next func(Vertex) []Vertex) []Vertex {
	return first([]Vertex{start}, next, func(closing Vertex) bool { return closing == start })
}

func first[Vertex comparable](starts []Vertex, next func(Vertex) []Vertex, wanted func(closing Vertex) bool) []Vertex {
	const finished = -1
	// position has each vertex's index in path, until all that follows it has been searched.
	position := map[Vertex]int{}
	var path []Vertex
	var search func(vertices []Vertex) []Vertex
	search = func(vertices []Vertex) []Vertex {
		for _, vertex := range vertices {
			if at, seen := position[vertex]; seen {
				if at != finished && wanted(vertex) {
					return append(path[at:], vertex)
				}
				continue
			}
			position[vertex], path = len(path), append(path, vertex)
			if found := search(next(vertex)); found != nil {
				return found
			}
			position[vertex], path = finished, path[:len(path)-1]
		}
		return nil
	}
	return search(starts)
}
