# Runs the sweep once, and passes its output of 100 KB to a Graph as a file.
apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: sweep}
spec:
  run:
    ref: {kind: KFPPipeline, name: sweep}
  triggers:
    onChange: [pipeline]
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: count-words}
spec:
  params:
    - name: text
  tasks:
    - name: count
      inputs:
        - {workspace: data, path: text, value: $(params.text)}
      stdout:
        - name: words
      taskSpec:
        workspaces:
          - name: data
        steps:
          - {name: count, image: busybox, script: "wc -w <$(workspaces.data.path)/text"}
  results:
    - {name: words, value: $(tasks.count.results.words)}
---
apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: count-words}
spec:
  run:
    ref: {kind: Graph, name: count-words}
    params:
      - {name: text, valueFrom: {runConfiguration: sweep, output: vocabulary}}
  triggers:
    runConfigurations: [sweep]
