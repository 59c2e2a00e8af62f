# Each job has a command, so that no image is looked up.
needs: compat/managedjob
before:
  objects:
    - apiVersion: jobsmanager.raczylo.com/v1beta1
      kind: ManagedJob
      metadata: {name: backup}
      spec:
        retries: 1
        params:
          env: [{name: TARGET, value: archive}]
        groups:
          - name: dump
            jobs:
              - {name: orders, image: busybox, parallel: true, command: [echo, orders]}
              - {name: users, image: busybox, parallel: true, command: [echo, users]}
          - name: report
            jobs:
              - {name: send, image: busybox, command: [echo, done]}
script:
  backup/dump-users: {until: upgraded, failures: 1}
children: [backup/dump-orders, backup/dump-users, backup/dump-users, backup/report-send]
runs:
  backup: {reason: Succeeded}
managedJobs: {backup: succeeded}
fixtures: {managedjob: backup}
