# One cache entry for a loop and its sum.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: cached-graph}
spec:
  tasks:
    - name: survey
      cache: {key: v1}
      graphSpec:
        tasks:
          - name: count
            forEach: {items: [warp, thread]}
            params: [{name: word, value: $(item)}]
            stdout: [{name: letters}]
            taskSpec:
              steps: [{image: busybox, script: "printf $(params.word) | wc -c"}]
        results: [{name: total, cel: "tasks.count.results.letters.map(v, int(v)).sum()"}]
  results: [{name: total, value: $(tasks.survey.results.total)}]
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: cached-graph}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: cached-graph}
