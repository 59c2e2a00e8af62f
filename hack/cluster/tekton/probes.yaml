# A patch to the controller and the webhook: ready at once, and never restarted or withdrawn for being slow.
- {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
- {op: add, path: /spec/template/spec/containers/0/readinessProbe/initialDelaySeconds, value: 0}
- {op: add, path: /spec/template/spec/containers/0/readinessProbe/periodSeconds, value: 2}
- {op: add, path: /spec/template/spec/containers/0/readinessProbe/failureThreshold, value: 60}
