package journal

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var (
	run       = &metav1.ObjectMeta{Name: "nightly", Namespace: "etl", UID: "uid-1"}
	errOutage = errors.New("outage")
)

// memory is a Store of one run's segments, with conditional writes.
type memory struct {
	segments []v1alpha1.Journal
	writes   int
	// failAt is the number of the write that fails, if any.
	failAt int
}

// List gives short pages, as an API server may.
func (m *memory) List(_ context.Context, options metav1.ListOptions) (*v1alpha1.JournalList, error) {
	const pageSize = 2
	items := slices.Clone(m.segments)
	slices.Reverse(items) // names sort 10 before 2, so a list has no useful order
	given, _ := strconv.Atoi(options.Continue)
	page := &v1alpha1.JournalList{Items: items[given:]}
	if len(page.Items) > pageSize {
		page.Items, page.Continue = page.Items[:pageSize], strconv.Itoa(given+pageSize)
	}
	return page, nil
}

func (m *memory) Create(_ context.Context, segment *v1alpha1.Journal, _ metav1.CreateOptions) (*v1alpha1.Journal, error) {
	if segment.Spec.Segment < len(m.segments) {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{}, segment.Name)
	}
	return m.put(segment)
}

func (m *memory) Update(_ context.Context, segment *v1alpha1.Journal, _ metav1.UpdateOptions) (*v1alpha1.Journal, error) {
	if segment.Spec.Segment >= len(m.segments) {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, segment.Name)
	}
	if m.segments[segment.Spec.Segment].ResourceVersion != segment.ResourceVersion {
		return nil, apierrors.NewConflict(schema.GroupResource{}, segment.Name, errors.New("modified"))
	}
	return m.put(segment)
}

func (m *memory) put(segment *v1alpha1.Journal) (*v1alpha1.Journal, error) {
	if m.writes++; m.writes == m.failAt {
		return nil, errOutage
	}
	stored := segment.DeepCopy()
	stored.ResourceVersion = strconv.Itoa(m.writes)
	m.segments = append(m.segments[:segment.Spec.Segment], *stored)
	return stored, nil
}

func first() Batch {
	return Batch{Source: &compile.Source{Compiler: compile.Version, Name: run.Name}}
}

// batch takes a little more than size bytes.
func batch(node string, size int) Batch {
	return Batch{Records: []engine.Record{{Type: engine.Launched, Node: node, Name: strings.Repeat("n", size)}}}
}

func load(t *testing.T, store Store) (*Journal, Batch) {
	t.Helper()
	j, all, err := Load(t.Context(), store, run, 0)
	if err != nil {
		t.Fatal(err)
	}
	return j, all
}

func write(t *testing.T, j *Journal, batches ...Batch) error {
	t.Helper()
	for _, b := range batches {
		if err := j.Append(b); err != nil {
			t.Fatal(err)
		}
	}
	return j.Flush(t.Context())
}

func filled(t *testing.T, batches ...Batch) (*memory, *Journal) {
	t.Helper()
	store := &memory{}
	j, _ := load(t, store)
	if err := write(t, j, batches...); err != nil {
		t.Fatal(err)
	}
	return store, j
}

func wantNodes(t *testing.T, store Store, want ...string) {
	t.Helper()
	_, all := load(t, store)
	var got []string
	for _, record := range all.Records {
		got = append(got, record.Node)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the journal holds %q, want %q", got, want)
	}
}

func TestRoundTrip(t *testing.T) {
	for name, test := range map[string]struct {
		batches  []Batch
		segments int
	}{
		"small batches share a segment": {[]Batch{batch("a", 1), batch("b", 1)}, 1},
		"a batch crosses a boundary":    {[]Batch{batch("a", segmentBytes*2/3), batch("b", segmentBytes*2/3)}, 2},
		"a batch spans many segments":   {[]Batch{batch("a", 11*segmentBytes), batch("b", 1)}, 12},
		"text looks like the framing":   {[]Batch{batch("a\n"+tornMarker, 1), batch(tornMarker, 1)}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			store, j := filled(t, first())
			want := first()
			for _, b := range test.batches {
				if err := write(t, j, b); err != nil {
					t.Fatal(err)
				}
				want.Records = append(want.Records, b.Records...)
			}
			loaded, got := load(t, store)
			if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(config.Settings{})); diff != "" {
				t.Error(diff)
			}
			if len(store.segments) != test.segments || loaded.Stored() != j.Stored() {
				t.Errorf("%d segments of %d bytes, want %d of %d", len(store.segments), loaded.Stored(), test.segments, j.Stored())
			}
		})
	}
}

func TestSegmentsAreOwnedAndValidlyNamed(t *testing.T) {
	long := &metav1.ObjectMeta{Name: strings.Repeat("n", 63), UID: "uid-1"}
	recreated := &metav1.ObjectMeta{Name: long.Name, UID: "uid-2"}
	names := map[string]bool{}
	for _, owner := range []*metav1.ObjectMeta{long, recreated} {
		for _, number := range []int{0, 1, 4095} {
			segment := newSegment(owner, number)
			if problems := validation.IsDNS1123Subdomain(segment.Name); len(problems) > 0 || names[segment.Name] || !metav1.IsControlledBy(segment, owner) {
				t.Errorf("%s is repeated, unowned or invalid %q", segment.Name, problems)
			}
			names[segment.Name] = true
		}
	}
}

func TestTornBatch(t *testing.T) {
	_, opening := filled(t, first(), batch("a", 1))
	_, probe := filled(t, first(), batch("a", 1), batch("torn", 1))
	// exact fills the first segment with all of the batch but its newline.
	exact := segmentBytes - probe.Stored() + 2
	for name, size := range map[string]int{"in the middle": 2 * segmentBytes, "before its newline": exact} {
		tear := func(t *testing.T) (*memory, *Journal) {
			t.Helper()
			store, j := filled(t, first(), batch("a", 1))
			store.failAt = store.writes + 2
			if err := write(t, j, batch("torn", size)); !errors.Is(err, errOutage) || j.Stored() <= opening.Stored() {
				t.Fatalf("got %v with %d bytes stored, want a batch cut short", err, j.Stored())
			}
			return store, j
		}
		t.Run(name+", the next writer drops it", func(t *testing.T) {
			store, _ := tear(t)
			wantNodes(t, store, "a")
			next, _ := load(t, store)
			if err := write(t, next, batch("b", 1)); err != nil {
				t.Fatal(err)
			}
			wantNodes(t, store, "a", "b")
		})
		t.Run(name+", the same writer completes it", func(t *testing.T) {
			store, j := tear(t)
			if err := write(t, j, batch("b", 1)); err != nil {
				t.Fatal(err)
			}
			wantNodes(t, store, "a", "torn", "b")
		})
	}
}

func TestDamage(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(segments []v1alpha1.Journal) []v1alpha1.Journal
		says   string
	}{
		"first segment missing":  {func(s []v1alpha1.Journal) []v1alpha1.Journal { return s[1:] }, "segment 0 is missing"},
		"middle segment missing": {func(s []v1alpha1.Journal) []v1alpha1.Journal { return slices.Delete(s, 1, 2) }, "segment 1 is missing"},
		"last segment missing":   {func(s []v1alpha1.Journal) []v1alpha1.Journal { return s[:2] }, "and had"},
		"all missing":            {func([]v1alpha1.Journal) []v1alpha1.Journal { return nil }, "it has 0 bytes"},
		"data that is not gzip": {func(s []v1alpha1.Journal) []v1alpha1.Journal {
			s[1].Spec.Data = []byte("text")
			return s
		}, "was altered"},
		"altered and sealed again": {func(s []v1alpha1.Journal) []v1alpha1.Journal {
			s[1] = *withContent(&s[1], s[0].Spec.Checksum, []byte("other"))
			return s
		}, "was altered"},
		"another run's segment": {func(s []v1alpha1.Journal) []v1alpha1.Journal {
			content, _ := inflate(s[0].Spec.Data)
			return []v1alpha1.Journal{*withContent(&s[0], "uid-2", content)}
		}, "was altered"},
		"no source": {func(s []v1alpha1.Journal) []v1alpha1.Journal {
			return []v1alpha1.Journal{*withContent(&s[0], string(run.UID), []byte(strings.Repeat("{}\n", segmentBytes)))}
		}, "source is not in the first batch"},
	} {
		t.Run(name, func(t *testing.T) {
			store, j := filled(t, first(), batch("a", 2*segmentBytes))
			store.segments = test.damage(store.segments)
			_, _, err := Load(t.Context(), store, run, j.Stored())
			if _, damaged := errors.AsType[*DamagedError](err); !damaged || !strings.Contains(err.Error(), test.says) {
				t.Errorf("got %v, want damage that says %q", err, test.says)
			}
		})
	}
}

func TestNewerJournalIsNotDamage(t *testing.T) {
	holding := func(line string) v1alpha1.Journal {
		return *withContent(newSegment(run, 0), string(run.UID), []byte(line+"\n"))
	}
	for name, segment := range map[string]v1alpha1.Journal{
		"format":                              {Spec: v1alpha1.JournalSpec{Format: Format + 1, Data: []byte("not gzip")}},
		"compiler":                            holding(`{"source":{"compiler":999}}`),
		"compiler with fields of other types": holding(`{"source":{"labels":[],"compiler":999}}`),
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := Load(t.Context(), &memory{segments: []v1alpha1.Journal{segment}}, run, 0)
			if _, newer := errors.AsType[*NewerError](err); !newer {
				t.Errorf("got %v, want a NewerError", err)
			}
		})
	}
}

func TestSecondWriterIsFenced(t *testing.T) {
	_, probe := filled(t, first(), batch("a", 1))
	for name, test := range map[string]struct{ held, winner, loser int }{
		"in one segment":                        {1, 1, 1},
		"when the winner opens a segment":       {1, segmentBytes, 1},
		"when the loser would open one":         {1, 1, segmentBytes},
		"when the last segment is exactly full": {segmentBytes - probe.Stored() + 1, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			store, stale := filled(t, first(), batch("a", test.held))
			leader, _ := load(t, store)
			if err := write(t, leader, batch("won", test.winner)); err != nil {
				t.Fatal(err)
			}
			if err := write(t, stale, batch("lost", test.loser)); !errors.Is(err, ErrFenced) {
				t.Errorf("the stale write gave %v, want ErrFenced", err)
			}
			wantNodes(t, store, "a", "won")
		})
	}
	t.Run("when both begin the run", func(t *testing.T) {
		stale, _ := load(t, &memory{})
		stale.store, _ = filled(t, first())
		if err := write(t, stale, first()); !errors.Is(err, ErrFenced) {
			t.Errorf("the stale write gave %v, want ErrFenced", err)
		}
	})
}
