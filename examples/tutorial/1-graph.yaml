apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: words}
spec:
  params: [{name: book, default: warp}]
  tasks:
    - name: count
      taskSpec:
        results: [{name: words}]
        steps:
          - image: busybox
            script: echo all about $(params.book) | wc -w | tr -d '\n' >$(results.words.path)
  results: [{name: total, value: $(tasks.count.results.words)}]
