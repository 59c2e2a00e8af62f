package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// Packed is a task's outputs, divided between the TaskRun's result and artifact storage.
type Packed struct {
	Result string
	// Spills are the values to keep as JSON, by URI.
	Spills map[string]plan.Value
	// Linked are those of them that the controller gets over the link, by their LinkedResult.
	Linked map[string]plan.Value
}

// Pack puts as many outputs in the result as the limit allows. Parameters come first, smallest first,
// since conditions and loops need them in the controller; then URIs; then metadata. files counts those under Base so far.
func (in Instruction) Pack(parameters map[string]plan.Value, artifacts map[string][]Artifact, files int) (Packed, error) {
	p := packer{
		envelope: envelope{Base: in.Base(), Files: new(math.MaxInt32), Parameters: map[string]plan.Value{}, Artifacts: map[string][]entry{}},
		limit:    cmp.Or(in.InlineLimit, DefaultInlineLimit),
		spills:   map[string]plan.Value{},
	}
	for name, list := range artifacts {
		if !in.Outputs.Artifacts[name].IsList && !p.isPlanned(name, list) {
			p.Artifacts[name] = nil
		}
	}
	if !p.fits() {
		return Packed{}, fmt.Errorf("the location of the outputs does not fit in a result of %d bytes; "+
			"shorten the pipeline root, or raise kfp-inline-bytes", p.limit)
	}
	for _, name := range smallestFirst(parameters, plan.Value.Size) {
		inline := trySet(&p, p.Parameters, name, parameters[name])
		if !inline {
			p.spills[spillURI(p.Base, "parameter", name)] = parameters[name]
		}
	}
	var located []string
	for _, name := range smallestFirst(artifacts, func(list []Artifact) int { return ChannelOf(list).Size() }) {
		// An artifact with its planned name and URI needs no entry to be located.
		inline := !in.Outputs.Artifacts[name].IsList && p.isPlanned(name, artifacts[name])
		if !inline {
			inline = trySet(&p, p.Artifacts, name, p.entries(name, artifacts[name], false))
		}
		if inline {
			located = append(located, name)
		} else {
			p.spills[spillURI(p.Base, "artifacts", name)] = ChannelOf(artifacts[name])
		}
	}
	linkable := maps.Clone(p.spills)
	for _, name := range located {
		inline := trySet(&p, p.Artifacts, name, p.entries(name, artifacts[name], true))
		if !inline {
			if slices.Contains(in.WithMetadata, name) {
				linkable[spillURI(p.Base, "artifacts", name)] = ChannelOf(artifacts[name])
			}
			for i, artifact := range artifacts[name] {
				p.spills[metadataURI(p.Base, name, i)] = plan.MapOf(artifact.Metadata)
			}
		}
	}
	p.Files = new(files + len(p.spills)) // until now, it has kept room for any count
	linked, err := in.linked(linkable)
	return Packed{Result: compact(p.envelope), Spills: p.spills, Linked: linked}, err
}

// LinkedResult names the large result that carries a spilled output to the controller. It is also the name of a file.
func LinkedResult(output string) string { return "value-" + url.PathEscape(output) }

// linked returns the spilled outputs that the controller reads. It fails if they do not fit, since the run cannot do without them.
func (in Instruction) linked(spills map[string]plan.Value) (map[string]plan.Value, error) {
	linked := map[string]plan.Value{}
	for _, name := range in.ForController {
		for _, kind := range []string{"parameter", "artifacts"} {
			value, spilled := spills[spillURI(in.Base(), kind, name)]
			if !spilled {
				continue
			}
			if ContainsSpilled(value) {
				return nil, fmt.Errorf("output %q has the key %q, which marks a spilled value; rename that key", name, spillKey)
			}
			linked[LinkedResult(name)] = value
			if size := len(plan.MapOf(linked).JSON()); size > in.LinkLimit {
				return nil, fmt.Errorf("with output %q, the values that the pipeline itself reads or returns take %d bytes, "+
					"and max-value-bytes leaves room for %d; pass it as an artifact", name, size, in.LinkLimit)
			}
		}
	}
	return linked, nil
}

type packer struct {
	envelope
	limit  int
	spills map[string]plan.Value
}

func (p *packer) fits() bool { return storedSize(compact(p.envelope)) <= p.limit }

func (p *packer) isPlanned(name string, list []Artifact) bool {
	return len(list) == 1 && list[0].Name == name && list[0].URI == Join(p.Base, name)
}

func (p *packer) entries(name string, list []Artifact, withMetadata bool) []entry {
	entries := make([]entry, len(list))
	for i, artifact := range list {
		if artifact.Name != name {
			entries[i].Name = artifact.Name
		}
		if artifact.URI != Join(p.Base, name) {
			entries[i].URI = artifact.URI
		}
		if withMetadata {
			entries[i].Metadata = artifact.Metadata
		} else {
			entries[i].Spilled = len(artifact.Metadata) > 0
		}
	}
	return entries
}

// trySet sets an entry in one of the envelope's maps. If the result is then too large or contains a marker, it undoes that and
// returns false.
func trySet[V any](p *packer, entries map[string]V, name string, value V) bool {
	before, had := entries[name]
	entries[name] = value
	if p.fits() && !p.containsMarker() {
		return true
	}
	if had {
		entries[name] = before
	} else {
		delete(entries, name)
	}
	return false
}

func smallestFirst[V any](values map[string]V, size func(V) int) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(size(values[a]), size(values[b])), cmp.Compare(a, b))
	})
}
