package compile

// ResultShape says whether a result is a JSON list of strings. Tekton treats such a result of a custom task as an array.
type ResultShape int

// The shapes, from the least known to the most.
const (
	// ShapeUnknown is text of which nothing is known.
	ShapeUnknown ResultShape = iota
	// ShapeMaybeList is a list in some runs.
	ShapeMaybeList
	// ShapeList is always a list, of unknown length.
	ShapeList
	ShapeNonEmptyList
	ShapeEmptyList
)
