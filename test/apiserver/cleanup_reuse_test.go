package apiserver

import (
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARunThatCleansUpSkipsTheCache(t *testing.T) {
	const cached = `tasks: [{name: tidy, taskRef: {name: work}, cache: {}}]`
	for name, mark := range map[string]func(*v1beta1.CustomRun){
		"a finally task": func(run *v1beta1.CustomRun) { run.Labels = map[string]string{"tekton.dev/memberOf": "finally"} },
		"beneath one":    func(run *v1beta1.CustomRun) { run.Annotations = map[string]string{"weft.dev/cleanup": "true"} },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.submit(cached)
			w.succeedAll()
			w.eventually("the cache entry", func() bool {
				entries, err := weftAPI().CacheEntries(w.namespace).List(t.Context(), metav1.ListOptions{})
				w.must(err)
				return len(entries.Items) == 1
			})
			w.submit(cached, named("ordinary"))
			w.eventually("a hit, with no child", func() bool { return w.runNamed("ordinary").IsSuccessful() })
			w.wantCreated("tidy")

			w.submit(cached, named("cleanup"), mark)
			w.wantCreated("tidy", "tidy")
		})
	}
}
