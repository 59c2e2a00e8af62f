# tekton.sh writes upstream.yaml, hosts.yaml and cert beside a copy of this file.
resources:
  - upstream.yaml
patches:
  - path: controller.yaml
  - path: resolvers.yaml
  - path: probes.yaml
    target: {kind: Deployment, name: tekton-pipelines-(controller|webhook)}
  - path: hosts.yaml
    target: {kind: Deployment, name: tekton-pipelines-controller}
configMapGenerator:
  - name: config-registry-cert
    namespace: tekton-pipelines
    behavior: merge
    files: [cert]
    options: {disableNameSuffixHash: true}
