# The controller sends work through Open Cluster Management while this exists.
apiVersion: v1
kind: ConfigMap
metadata: {name: compat-ocm, namespace: weft-system}
