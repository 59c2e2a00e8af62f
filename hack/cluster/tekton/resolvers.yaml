# A patch to Tekton's resolvers, whose local image has neither tini nor git.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tekton-pipelines-remote-resolvers
  namespace: tekton-pipelines-resolvers
spec:
  template:
    spec:
      containers:
        - name: controller
          command: [/ko-app/resolvers]
          env:
            - {name: THREADS_PER_CONTROLLER, value: "16"}
            - {name: KUBE_API_QPS, value: "50"}
            - {name: KUBE_API_BURST, value: "100"}
