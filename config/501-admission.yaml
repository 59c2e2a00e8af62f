# The webhook fills in the rules and the certificate.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: webhook.weft.dev}
webhooks:
  - name: webhook.weft.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: weft-webhook, namespace: weft-system}
    failurePolicy: Fail
    sideEffects: None
    # Labels and finalizers stay editable, whatever a later release's checks think of a stored spec.
    matchConditions:
      - name: spec-changed
        expression: oldObject == null || !has(object.spec) || object.spec != oldObject.spec
---
# The API server itself holds to this, so an approver cannot be typed in even where the webhook is not called.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: approver.weft.dev}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [weft.dev], apiVersions: ["*"], operations: [CREATE], resources: [approvals]}
  validations:
    - expression: >-
        has(object.spec.approver) && object.spec.approver.name == request.userInfo.username &&
        object.spec.approver.?groups.orValue([]).all(group, group in request.userInfo.groups)
      message: spec.approver must be the user who creates the Approval; leave it for Weft's webhook to fill in
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: approver.weft.dev}
spec:
  policyName: approver.weft.dev
  validationActions: [Deny]
