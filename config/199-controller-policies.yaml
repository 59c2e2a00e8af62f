# These confine the controller, so they are applied before its rights.
#
# A stalled controller, or a request that hangs on its way, could create a child that has long since run and been deleted.
# So each Create carries a deadline, which the API server holds against its own clock. Tekton copies the annotation
# from a PipelineRun to its TaskRuns, so only the controller's own requests are matched.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: create-by.weft.dev}
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: weft.dev/run, operator: Exists}]
    resourceRules:
      - {apiGroups: [tekton.dev], apiVersions: ["*"], operations: [CREATE], resources: [taskruns, pipelineruns, customruns]}
      - {apiGroups: [work.open-cluster-management.io], apiVersions: ["*"], operations: [CREATE], resources: [manifestworks]}
  matchConditions:
    - name: controller
      expression: request.userInfo.username == 'system:serviceaccount:weft-system:weft-controller'
    - name: child
      expression: "'weft.dev/outcome' in object.metadata.?finalizers.orValue([])"
  validations:
    - expression: timestamp(object.metadata.creationTimestamp) <= timestamp(object.metadata.annotations['weft.dev/create-by'])
      reason: Forbidden
      message: the request arrived after the time in weft.dev/create-by
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: create-by.weft.dev}
spec:
  policyName: create-by.weft.dev
  validationActions: [Deny]
---
# RBAC cannot name pods by label or fields by name. This leaves the controller two ways to stop a
# TaskRun's pod beneath one of its runs, and nothing else: to lower its deadline, and to delete it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: pods.weft.dev}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [pods]}
  matchConditions:
    - name: controller
      expression: request.userInfo.username == 'system:serviceaccount:weft-system:weft-controller'
  variables:
    - name: labels
      expression: oldObject.metadata.?labels.orValue({})
  validations:
    - expression: "'tekton.dev/taskRun' in variables.labels && variables.labels.exists(key, key.startsWith('beneath.weft.dev/'))"
      reason: Forbidden
      message: Weft may stop only the pods of its own runs
    # The API server itself lets that deadline only fall.
    - expression: >-
        object == null ||
        [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field, field == 'activeDeadlineSeconds' ||
          field in dyn(object.spec) && field in dyn(oldObject.spec) && dyn(object.spec)[field] == dyn(oldObject.spec)[field])) &&
        [dyn(object.metadata), dyn(oldObject.metadata)].all(metadata, metadata.all(field, field in ['managedFields', 'generation'] ||
          field in dyn(object.metadata) && field in dyn(oldObject.metadata) && dyn(object.metadata)[field] == dyn(oldObject.metadata)[field]))
      reason: Forbidden
      message: Weft may change only a pod's activeDeadlineSeconds
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: pods.weft.dev}
spec:
  policyName: pods.weft.dev
  validationActions: [Deny]
---
# RBAC cannot limit pods/exec to a container or a command. This leaves the controller one command, which only
# copies bytes to and from the agent's socket, in the steps that Weft adds to a Task.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: exec.weft.dev}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec]}
  matchConditions:
    - name: controller
      expression: request.userInfo.username == 'system:serviceaccount:weft-system:weft-controller'
  validations:
    - expression: >-
        object.?container.orValue('') in ['step-weft-inputs', 'step-weft-outputs'] &&
        object.?command.orValue([]) in [['/ko-app/launcher', 'link'], ['/ko-app/transfer', 'link']] ||
        object.?container.orValue('') == 'step-weft-worker' && object.?command.orValue([]) == ['/weft/bin/agent', 'link']
      reason: Forbidden
      message: Weft may run only its link, and only in a step that it added
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: exec.weft.dev}
spec:
  policyName: exec.weft.dev
  validationActions: [Deny]
---
# The controller may give a run's own claims to a resume, and delete a KFP run's workspace. It may also delete a claim
# that KFP's createpvc made, where config-optional/delete-claims.yaml grants it the verb deletepvc.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: claims.weft.dev}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [persistentvolumeclaims]}
  matchConditions:
    - name: controller
      expression: request.userInfo.username == 'system:serviceaccount:weft-system:weft-controller'
  variables:
    - name: ofRun
      expression: >-
        'weft.dev/run' in oldObject.metadata.?labels.orValue({}) &&
        oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'CustomRun' && owner.apiVersion.startsWith('tekton.dev/'))
    - name: workspace
      expression: variables.ofRun && oldObject.metadata.name.matches('-workspace-[0-9a-f]{10}$')
    - name: artifacts
      expression: variables.ofRun && oldObject.metadata.name.matches('-artifacts-[0-9a-f]{10}$')
  validations:
    - expression: >-
        variables.workspace || (object != null ? variables.artifacts :
          'weft.dev/created-for' in oldObject.metadata.?annotations.orValue({}) && authorizer.requestResource.check('deletepvc').allowed())
      reason: Forbidden
      message: Weft may change only a run's own claims, and delete only its workspace
    - expression: object == null || object.spec == oldObject.spec
      reason: Forbidden
      message: Weft may not change a claim's spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: claims.weft.dev}
spec:
  policyName: claims.weft.dev
  validationActions: [Deny]
