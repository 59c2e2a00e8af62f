# Applying this runs it once. Follow it with: kubectl managedjob visualize backup -w
apiVersion: jobsmanager.raczylo.com/v1beta1
kind: ManagedJob
metadata:
  name: backup
spec:
  retries: 2
  params:
    env:
      - {name: TARGET, value: archive}
  groups:
    - name: dump
      params:
        env:
          - {name: TARGET, value: $(TARGET)/databases}
      jobs:
        - name: orders
          image: busybox:1.36
          parallel: true
          args: [sh, -c, 'echo "orders to $TARGET"']
        # This image has an ENTRYPOINT, which gets the args.
        - name: users
          image: bash:4.4.23
          parallel: true
          args: [-c, 'echo "users to $TARGET"']
    # A group that is not parallel waits for all groups above it.
    - name: report
      jobs:
        - name: send
          image: busybox:1.36
          args: [echo, "all is in $(TARGET)"]
