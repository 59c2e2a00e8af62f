# The controller serves lifecycle.keptn.sh while this exists.
apiVersion: v1
kind: ConfigMap
metadata: {name: compat-keptn, namespace: weft-system}
