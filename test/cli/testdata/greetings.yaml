apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: greeting}
spec:
  params: [{name: who}]
  tasks:
    - name: greet
      taskSpec:
        steps: [{name: main, image: busybox, command: [echo, hello $(params.who)]}]
---
apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata: {name: everyone}
spec:
  iterateParam: who
  pipelineRef: {name: greeting}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: greetings}
spec:
  params: [{name: who, value: [ann]}]
  customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: everyone}
