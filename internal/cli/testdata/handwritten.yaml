apiVersion: tekton.dev/v1
kind: Task
metadata: {name: greet}
spec:
  steps: [{name: main, image: busybox, command: [echo, hello]}]
---
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: unused}
spec:
  steps: [{name: main, image: busybox, command: ["true"]}]
---
apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: greeting}
spec:
  params: [{name: who}]
  tasks: [{name: greet, taskRef: {name: greet}}]
---
apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata:
  name: everyone
  labels: {last-loop-task: greet}
spec:
  iterateParam: who
  pipelineRef: {name: greeting}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: greetings}
spec:
  params: [{name: who, value: [ann, bob]}]
  customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: everyone}
