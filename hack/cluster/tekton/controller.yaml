# A patch to Tekton's controller.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tekton-pipelines-controller
  namespace: tekton-pipelines
spec:
  template:
    spec:
      containers:
        - name: tekton-pipelines-controller
          env:
            - {name: THREADS_PER_CONTROLLER, value: "32"}
            - {name: KUBE_API_QPS, value: "250"} # Tekton doubles both
            - {name: KUBE_API_BURST, value: "500"}
            # An image lookup must not go searching for a cloud's credentials.
            - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /dev/null}
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
