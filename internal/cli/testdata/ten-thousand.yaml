apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: grid}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      onFailure: continue
      tasks:
        - name: row
          forEach: {range: {to: 100}}
          graphSpec:
            tasks:
              - name: cell
                forEach: {range: {to: 100}}
                params: [{name: column, value: $(item)}]
                taskSpec:
                  params: [{name: column}]
                  results: [{name: out}]
                  steps: [{name: work, image: busybox, script: "true"}]
