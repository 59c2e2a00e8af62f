apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: words}
spec:
  params: [{name: books, type: array, default: [warp, weft]}]
  tasks:
    - name: fetch
      outputs: [{name: shelf, workspace: books}]
      taskSpec:
        workspaces: [{name: books}]
        steps:
          - image: busybox
            script: |
              echo the threads that run lengthwise >$(workspaces.books.path)/warp
              echo those that cross them >$(workspaces.books.path)/weft
    - name: count
      inputs: [{workspace: books, from: $(tasks.fetch.results.shelf)}]
      forEach: {items: $(params.books)}
      params: [{name: book, value: $(item)}]
      stdout: [{name: words}]
      taskSpec:
        workspaces: [{name: books}]
        steps:
          - image: busybox
            script: wc -w <$(workspaces.books.path)/$(params.book)
  results: [{name: total, cel: "tasks.count.results.words.map(n, int(n)).sum()"}]
