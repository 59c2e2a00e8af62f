apiVersion: tekton.dev/v1
kind: Task
metadata: {name: greet}
spec:
  params: [{name: who, type: string}]
  results: [{name: greeting, type: string}]
  steps:
    - name: greet
      image: busybox
      env: [{name: WHO, value: $(params.who)}]
      script: printf 'hello %s' "$WHO" | tee $(results.greeting.path)
---
# Needs a Placement named fleet in this namespace, and an entry in remote-targets.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: fleet}
spec:
  tasks:
    # Each item goes to the least loaded cluster.
    - name: spread
      taskRef: {name: greet}
      forEach: {items: [a, b, c, d]}
      cluster: {placement: fleet}
      params: [{name: who, value: $(item)}]
      retries: 1
      timeout: 10m
    # Once on every cluster.
    - name: visit
      taskRef: {name: greet}
      forEach: {placement: fleet}
      params: [{name: who, value: $(item)}]
      timeout: 10m
  results:
    - {name: greetings, value: "$(tasks.spread.results.greeting[*])"}
    - {name: visited, value: "$(tasks.visit.results.greeting[*])"}
