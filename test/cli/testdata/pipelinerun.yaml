apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {generateName: shout-}
spec:
  pipelineSpec:
    params: [{name: greeting}]
    tasks:
      - name: graph
        params: [{name: greeting, value: $(params.greeting)}]
        taskSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            params: [{name: greeting}]
            tasks: [{name: rest, wait: {duration: 1s}}]
            results: [{name: shout, cel: params.greeting.upperAscii()}]
