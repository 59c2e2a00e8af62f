apiVersion: v1
kind: Pod
metadata: {name: s3}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: seaweedfs
      image: chrislusf/seaweedfs:4.18
      imagePullPolicy: Always
      command: [weed, server, -s3, -dir=/tmp, -ip=127.0.0.1, -ip.bind=0.0.0.0, -master.peers=none, -master.telemetry=false,
        -master.volumeSizeLimitMB=64, -volume.max=32, -volume.minFreeSpace=0]
      env:
        - {name: AWS_ACCESS_KEY_ID, value: weft}
        - {name: AWS_SECRET_ACCESS_KEY, value: weft-secret}
        - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
      # The pod is ready once it has the bucket.
      startupProbe:
        exec:
          command:
            - sh
            - -ec
            - |
              wget -qO /dev/null http://127.0.0.1:8333/healthz
              echo s3.bucket.create -name pipelines | weed shell -master 127.0.0.1:9333 || true
              echo s3.bucket.list | weed shell -master 127.0.0.1:9333 | grep pipelines
        periodSeconds: 2
        timeoutSeconds: 30
        failureThreshold: 120
