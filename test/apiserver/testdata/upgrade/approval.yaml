# The old release asks, and the answer comes under the new one.
before:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: release}
      spec:
        customSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            results: [{name: approver, value: $(tasks.deploy.results.output)}]
            tasks:
              - {name: gate, approval: {message: Go ahead}}
              - {name: deploy, taskRef: {name: work}, params: [{name: input, value: $(tasks.gate.results.approver)}]}
  await: {release: approval}
after:
  objects:
    - apiVersion: weft.dev/v1alpha1
      kind: Approval
      metadata: {name: go-ahead}
      spec: {run: release, request: $(runs.release.request), decision: approve, approver: {name: admin}}
children: [release/deploy]
runs:
  release: {reason: Succeeded, results: {approver: admin}}
