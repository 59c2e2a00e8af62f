# The one cluster has the name of this case, so its ManifestWorks are in the same namespace.
needs: compat/ocm
settings:
  remote-targets: "[{namespace: remote, clusters: [remote]}]"
before:
  objects:
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      kind: PlacementDecision
      metadata: {name: fleet-1, labels: {cluster.open-cluster-management.io/placement: fleet}}
      status: {decisions: [{clusterName: remote, reason: ""}]}
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: fleet}
      spec:
        customSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            results: [{name: visited, value: "$(tasks.visit.results.output[*])"}]
            tasks:
              - {name: build, cluster: {name: remote}, taskRef: {name: work}, params: [{name: input, value: v1.4}]}
              - {name: test, cluster: {placement: fleet}, retries: 1, runAfter: [build], taskRef: {name: work}}
              - name: visit
                runAfter: [test]
                forEach: {placement: fleet}
                taskRef: {name: work}
                params: [{name: input, value: $(tasks.build.results.output) on $(item)}]
script:
  fleet/test: {until: upgraded, failures: 1}
children: [fleet/build, fleet/test, fleet/test, "fleet/visit[remote]"]
runs:
  fleet: {reason: Succeeded, results: {visited: '["v1.4 on remote"]'}}
fixtures: {graph-remote: fleet}
