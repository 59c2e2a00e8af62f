apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: sized}
spec:
  params: [{name: greeting, default: hello}]
  tasks:
    - name: first
      taskSpec: {steps: [{image: busybox, script: echo}]}
    - name: second
      runAfter: [first]
      taskSpec: {steps: [{image: busybox, script: echo}]}
    - name: ask
      approval: {params: [{name: size, enum: [small, large]}]}
  results: [{name: text, value: $(params.greeting) $(tasks.ask.results.size)}]
