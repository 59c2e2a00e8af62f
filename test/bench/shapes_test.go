package bench

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

var (
	sidesFlag  = flag.String("sides", "floor,weft,tekton", "Which of these BenchmarkShapes measures. WEFT_ARGO adds Argo.")
	shapesFlag = flag.String("shapes", "chain,layered,fan-out", "Which of these BenchmarkShapes runs.")
	roundFlag  = flag.Int("round", 0, "Which round this is, from 0. A later one adds to the samples in the report.")
)

// race has the samples of each side on each shape, by the figure's name.
type race struct {
	*cluster
	requests func() requests
	samples  map[string][]float64
	handOffs []time.Duration
}

// BenchmarkShapes is one round, which runs each shape on every side. Each round needs a new cluster:
// thousands of finished pods keep kwok busy, which slows whatever comes after them.
func BenchmarkShapes(b *testing.B) {
	c := connect(b)
	r := &race{cluster: c, requests: c.countRequests(), samples: map[string][]float64{}}
	if *roundFlag > 0 {
		for _, f := range readReport(b).Figures {
			if r.samples[f.Name] = f.Samples; f.Samples == nil {
				r.samples[f.Name] = []float64{f.Value}
			}
		}
	}
	argo := c.installArgo()
	c.awaitLeader()
	for _, s := range shapes() {
		if !slices.Contains(strings.Split(*shapesFlag, ","), s.name) {
			continue
		}
		// Each round starts with another side.
		sides := strings.Split(*sidesFlag, ",")
		first := *roundFlag % len(sides)
		for _, side := range slices.Concat(sides[first:], sides[:first]) {
			r.measure(side, s)
		}
		if argo != "" {
			r.measureArgo(argo, s)
		}
		r.compare(s.name)
	}
	if len(r.handOffs) > 0 {
		r.add("hand-off/small run/median", "ms", millis(quantile(r.handOffs, 0.5)))
		r.add("hand-off/small run/p99", "ms", millis(quantile(r.handOffs, 0.99)))
	}
}

func (r *race) add(name, unit string, sample float64) {
	r.samples[name] = append(r.samples[name], sample)
	record(r.b, name, unit, r.samples[name]...)
}

func (r *race) measure(side string, s shape) {
	ns := r.newNamespace()
	var run func() time.Duration
	switch side {
	case "floor":
		run = r.floor(ns, s)
	case "tekton":
		ns.Apply("{apiVersion: tekton.dev/v1, kind: Pipeline, metadata: {name: main}, spec: {tasks: " + s.pipelineTasks() + "}}")
		run = func() time.Duration {
			return timeRun(r.b.Context(), ns, pipelineRuns, pipelineRun("pipelineRef: {name: main}"))
		}
	case "weft":
		run = r.weft(ns, s)
	default:
		r.b.Fatalf("-sides: %q is not floor, weft or tekton", side)
	}

	weft, tekton := r.processOf(weftController), r.processOf(tektonController)
	asked := r.requests()
	r.awaitQuiet()
	weftCPU, tektonCPU := weft.cpu(), tekton.cpu()
	took := run()
	r.awaitQuiet()

	name := s.name + "/" + side
	r.add(name+"/wall", "s", took.Seconds())
	r.add(name+"/Tekton's CPU", "s", tekton.cpu()-tektonCPU)
	if side == "weft" {
		r.add(name+"/Weft's CPU", "s", weft.cpu()-weftCPU)
		now, nodes := r.requests(), float64(len(s.nodes))
		if now.writes-asked.writes < nodes {
			r.b.Fatal("the API server counted fewer writes than Weft made TaskRuns")
		}
		r.add(name+"/writes", "a node", (now.writes-asked.writes)/nodes)
		r.add(name+"/reads", "a run", now.reads-asked.reads)
	}
	r.checkPods(ns, len(s.nodes))
}

func (r *race) weft(ns *harness.Namespace, s shape) func() time.Duration {
	ns.Apply(graph("main", s.pipelineTasks()))
	return func() time.Duration {
		if s.name == "chain" {
			seen := follow(r.b.Context(), ns, len(s.nodes))
			defer func() { r.handOffs = seen().handOffs(len(s.nodes)) }()
		}
		return timeRun(r.b.Context(), ns, pipelineRuns, pipelineRun(graphTask("main")))
	}
}

// checkPods keeps a side from winning by leaving work out.
func (c *cluster) checkPods(ns *harness.Namespace, want int) {
	pods, err := c.Kube.CoreV1().Pods(ns.Name).List(c.b.Context(), metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodSucceeded)})
	if ns.Check(err); len(pods.Items) != want {
		c.b.Fatalf("%d pods succeeded in %s, and not %d", len(pods.Items), ns.Name, want)
	}
}

// compare records the ratios of the medians that there are.
func (r *race) compare(shape string) {
	median := func(name string) (float64, bool) {
		samples := r.samples[shape+"/"+name]
		if len(samples) == 0 {
			return 0, false
		}
		return quantile(samples, 0.5), true
	}
	floor, hasFloor := median("floor/wall")
	for _, side := range []string{"weft", "tekton", argoTuned} {
		if wall, has := median(side + "/wall"); has && hasFloor {
			record(r.b, shape+"/"+side+"/wall over the floor's", "×", wall/floor)
		}
	}
	weft, hasWeft := median("weft/Weft's CPU")
	native, hasNative := median("tekton/Tekton's CPU")
	if least, has := median("floor/Tekton's CPU"); has && hasWeft && hasNative {
		record(r.b, shape+"/weft/CPU over Tekton's above the floor", "×", weft/(native-least))
	}
}
