apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: words}
spec:
  params: [{name: books, type: array, default: [warp, weft]}]
  tasks:
    - name: count
      forEach: {items: $(params.books)}
      params: [{name: book, value: $(item)}]
      taskSpec:
        results: [{name: words}]
        steps:
          - image: busybox
            script: echo all about $(params.book) | wc -w | tr -d '\n' >$(results.words.path)
  results: [{name: total, cel: "tasks.count.results.words.map(n, int(n)).sum()"}]
