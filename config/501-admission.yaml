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
---
# A run takes for its child whatever has the child's name, the run as its controller, and the run's name in this label.
# Anyone else who could make such an object would choose what the journal and the cache record.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: children.weft.dev}
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: weft.dev/run, operator: Exists}]
    resourceRules:
      - {apiGroups: [tekton.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [taskruns, pipelineruns, customruns]}
  variables:
    # The run that the object claims as its own, if any: after the request, and before it.
    - name: claims
      expression: >-
        [object, oldObject].map(child, child == null ? [] :
          child.metadata.?ownerReferences.orValue([]).filter(owner,
            owner.kind == 'CustomRun' && owner.?controller.orValue(false) &&
            owner.name == child.metadata.?labels[?'weft.dev/run'].orValue('')
          ).map(owner, owner.uid))
  validations:
    - expression: >-
        size(variables.claims[0]) == 0 || variables.claims[0] == variables.claims[1] ||
        authorizer.group('weft.dev').resource('journals').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: only Weft makes the children of its runs; remove the label weft.dev/run, or the owner reference
    # Weft finds the children whose finalizer it must remove by this label.
    - expression: >-
        oldObject == null || !('weft.dev/outcome' in object.metadata.?finalizers.orValue([])) ||
        object.metadata.?labels[?'weft.dev/run'].orValue('') == oldObject.metadata.?labels[?'weft.dev/run'].orValue('')
      reason: Forbidden
      message: the label weft.dev/run cannot change while the object has the finalizer weft.dev/outcome; wait for its run to end
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: children.weft.dev}
spec:
  policyName: children.weft.dev
  validationActions: [Deny]
---
# The controller compiles a source in a pod, under the ServiceAccount that it names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: source.weft.dev}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [weft.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [kfppipelines]}
  validations:
    - expression: >-
        !has(object.spec.source) || oldObject != null && has(oldObject.spec.source) && object.spec.source == oldObject.spec.source ||
        authorizer.group('tekton.dev').resource('customruns').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: spec.source starts a run, so it needs the right to create CustomRuns; ask for that, or give a compiled pipelineSpec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: source.weft.dev}
spec:
  policyName: source.weft.dev
  validationActions: [Deny]
