# Weft serves ManagedJobs while this exists. Stop the original operator first.
apiVersion: v1
kind: ConfigMap
metadata: {name: compat-managedjob, namespace: weft-system}
