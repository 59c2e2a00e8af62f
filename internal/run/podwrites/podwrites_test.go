package podwrites

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func TestSummarize(t *testing.T) {
	const (
		volume  = `nodeName: node, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]`
		mounts  = `[{name: c, volumeMounts: [{name: v}]}]`
		stopped = `[{name: c, state: {terminated: {finishedAt: "2026-01-01T10:00:00Z"}}}]`
	)
	whole := []plan.Mount{{Claim: "data"}}
	for name, c := range map[string]struct {
		spec, status string
		mounts       []plan.Mount
		// ended is empty for a pod that may still write.
		ended string
	}{
		"a volume that nothing mounts": {spec: volume + `, containers: [{name: c}]`},
		"a read-only volume":           {spec: `nodeName: node, volumes: [{name: v, persistentVolumeClaim: {claimName: data, readOnly: true}}], containers: ` + mounts},
		"a pod with no node":           {spec: strings.TrimPrefix(volume, "nodeName: node, ") + `, containers: ` + mounts, mounts: whole},
		"an init container":            {spec: volume + `, initContainers: ` + mounts, mounts: whole},
		"kubectl debug":                {spec: volume + `, ephemeralContainers: ` + mounts, mounts: whole},
		"a block device":               {spec: volume + `, containers: [{name: c, volumeDevices: [{name: v}]}]`, mounts: whole},
		"a container that restarts":    {spec: volume + `, restartPolicy: OnFailure, containers: ` + mounts, status: `containerStatuses: ` + stopped, mounts: whole},
		"a sidecar that restarts": {
			spec:   volume + `, restartPolicy: Never, initContainers: [{name: c, restartPolicy: Always, volumeMounts: [{name: v}]}]`,
			status: `initContainerStatuses: ` + stopped, mounts: whole,
		},
		"a container that has ended": {
			spec: volume + `, restartPolicy: Never, containers: ` + mounts, status: `phase: Running, containerStatuses: ` + stopped, mounts: whole, ended: "10:00:01",
		},
		"a pod whose node was lost": {
			spec: volume + `, containers: ` + mounts, mounts: whole, ended: "11:00:01",
			status: `phase: Failed, conditions: [{lastTransitionTime: "2026-01-01T11:00:00Z"}], initContainerStatuses: ` + stopped + `, containerStatuses: [{state: {running: {}}}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var from corev1.Pod
			if err := yaml.UnmarshalStrict([]byte(`{spec: {`+c.spec+`}, status: {`+c.status+`}}`), &from); err != nil {
				t.Fatal(err)
			}
			got, ended := summarize(&from), ""
			if len(got.mounts) > 0 && got.ended != nil {
				ended = got.ended.UTC().Format(time.TimeOnly)
			}
			if !slices.Equal(got.mounts, c.mounts) || ended != c.ended {
				t.Errorf("it writes %v until %q, want %v until %q", got.mounts, ended, c.mounts, c.ended)
			}
		})
	}
}

// write ends at a millisecond, or not at all if that is zero.
func write(pod, path string, ended int64) v1alpha1.ClaimPod {
	w := v1alpha1.ClaimPod{Name: pod, UID: types.UID(pod), Path: path}
	if ended != 0 {
		w.Ended = new(metav1.NewMicroTime(time.UnixMilli(ended)))
	}
	return w
}

func TestWhatIsRecorded(t *testing.T) {
	type writes = []v1alpha1.ClaimPod
	now := write("", "", 9000).Ended
	for name, c := range map[string]struct{ recorded, seen, want writes }{
		"a pod begins":                   {nil, writes{write("a", "", 0)}, writes{write("a", "", 0)}},
		"it ends":                        {writes{write("a", "", 0)}, writes{write("a", "", 2100)}, writes{write("a", "", 2100)}},
		"it vanishes":                    {writes{write("a", "", 0)}, nil, writes{write("a", "", 9000)}},
		"a restart rounds its end up":    {writes{write("a", "", 2100)}, writes{write("a", "", 3000)}, writes{write("a", "", 2100)}},
		"it was only thought to be gone": {writes{write("a", "", 2100)}, writes{write("a", "", 0)}, writes{write("a", "", 0)}},
		"a later write around it":        {writes{write("a", "x/y", 1000)}, writes{write("b", "x", 2000)}, writes{write("b", "x", 2000)}},
		"a later write inside it":        {writes{write("a", "x", 1000)}, writes{write("b", "x/y", 2000)}, writes{write("b", "x/y", 2000), write("a", "x", 1000)}},
	} {
		t.Run(name, func(t *testing.T) {
			got := compact(merge(c.recorded, c.seen, now))
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			// Otherwise each update would cause another.
			if diff := cmp.Diff(got, compact(merge(got, c.seen, now))); diff != "" {
				t.Errorf("recording it again changed it:\n%s", diff)
			}
		})
	}
}

func TestManyFoldersAreBoundedAndNoneIsLost(t *testing.T) {
	var seen []v1alpha1.ClaimPod
	for i := range int64(300) {
		seen = append(seen, write(fmt.Sprint("pod", i), fmt.Sprint("runs/", i), 1000*(i+1)))
	}
	got := compact(merge(nil, seen, nil))
	if len(got) != 100 || got[99].Path != "runs" {
		t.Fatalf("it kept %d writes, the last of them %+v", len(got), got[len(got)-1])
	}
	for _, w := range seen {
		if !slices.ContainsFunc(got, func(kept v1alpha1.ClaimPod) bool {
			return plan.Mount{Path: kept.Path}.Contains(plan.Mount{Path: w.Path}) && endOf(kept) >= endOf(w)
		}) {
			t.Errorf("the write to %s was lost", w.Path)
		}
	}
	if diff := cmp.Diff(got, compact(merge(got, seen, nil))); diff != "" {
		t.Errorf("recording it again changed it:\n%s", diff)
	}
}
