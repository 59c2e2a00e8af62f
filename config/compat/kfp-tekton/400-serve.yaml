# The controller serves custom.tekton.dev and cel.tekton.dev while this exists.
apiVersion: v1
kind: ConfigMap
metadata: {name: compat-kfp-tekton, namespace: weft-system}
