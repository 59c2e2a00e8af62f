# Every version has the same fields, so none needs converting and nothing is lost in storage.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: keptntaskdefinitions.lifecycle.keptn.sh}
spec:
  group: lifecycle.keptn.sh
  scope: Namespaced
  names: {kind: KeptnTaskDefinition, listKind: KeptnTaskDefinitionList, plural: keptntaskdefinitions, singular: keptntaskdefinition}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: &current
        openAPIV3Schema:
          description: A script or a container that a task can run.
          type: object
          required: [spec]
          properties: &fields
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.deno) || has(self.__function__) || has(self.python) || has(self.container)
                  message: nothing to run; set one of deno, python and container
                  reason: FieldValueRequired
                - rule: "!has(self.__function__) || !has(self.deno)"
                  fieldPath: .function
                  message: cannot be set beside deno; keep one of them
                  reason: FieldValueForbidden
                - rule: "!has(self.python) || !has(self.deno) && !has(self.__function__)"
                  fieldPath: .python
                  message: cannot be set beside deno or function; keep one of them
                  reason: FieldValueForbidden
                - rule: "!has(self.container) || !has(self.deno) && !has(self.__function__) && !has(self.python)"
                  fieldPath: .container
                  message: cannot be set beside deno, function or python; keep one of them
                  reason: FieldValueForbidden
              properties:
                deno: &script
                  description: A script. Its code is the first that is set of functionRef, inline, configMapRef and httpRef.
                  type: object
                  x-kubernetes-validations:
                    - rule: >-
                        has(self.functionRef) && has(self.functionRef.name) && self.functionRef.name != '' ||
                        has(self.inline) && has(self.inline.code) && self.inline.code != '' ||
                        has(self.inlineRef) && has(self.inlineRef.code) && self.inlineRef.code != '' ||
                        has(self.configMapRef) && has(self.configMapRef.name) && self.configMapRef.name != '' ||
                        has(self.httpRef) && has(self.httpRef.url) && self.httpRef.url != ''
                      message: has no code; set inline.code, configMapRef.name, httpRef.url or functionRef.name
                      reason: FieldValueRequired
                  properties:
                    functionRef:
                      description: The definition that supplies the code and the runtime.
                      type: object
                      properties: &name {name: {type: string}}
                    inline:
                      type: object
                      properties: &code {code: {type: string}}
                    inlineRef:
                      description: Another spelling of inline.
                      type: object
                      properties: *code
                    configMapRef:
                      description: A ConfigMap beside the definition, with the script under the key "code".
                      type: object
                      properties: *name
                    httpRef:
                      description: A script that the pod downloads.
                      type: object
                      properties: {url: {type: string}}
                    parameters:
                      description: These reach the script as JSON, in DATA.
                      type: object
                      properties:
                        map: {type: object, additionalProperties: {type: string}}
                    secureParameters:
                      description: A Secret in the run's namespace, whose key SECURE_DATA reaches the script under that name.
                      type: object
                      properties: {secret: {type: string}}
                    cmdParameters: {type: string, description: Options for the Python interpreter.}
                function: *script
                python: *script
                container:
                  description: A Kubernetes container. Fields that are not listed here are checked when it runs.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [name, image]
                  properties:
                    name: {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
                    image: {type: string, minLength: 1}
                    command: &words {type: array, items: {type: string}}
                    args: *words
                    workingDir: {type: string}
                    env:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                          value: {type: string}
                          valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    volumeMounts:
                      description: Each name gets an emptyDir in memory, as large as the memory limit or else 1Gi.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required: [name, mountPath]
                        properties: {name: {type: string}, mountPath: {type: string}}
                retries: {type: integer, format: int32, minimum: 0, default: 10, description: The attempts after the first.}
                timeout:
                  description: The time for all attempts together, such as 90s. 0 is no limit.
                  x-kubernetes-int-or-string: true
                  default: 5m
                  pattern: '^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$'
                  x-kubernetes-validations:
                    - rule: type(self) == string || self == 0
                      message: write a duration such as 90s, or 0 for no limit
                ttlSecondsAfterFinished:
                  description: How long a finished run keeps its TaskRuns.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 300
                serviceAccount: {type: object, properties: *name}
                automountServiceAccountToken:
                  type: object
                  properties: {type: {type: boolean}}
                imagePullSecrets:
                  type: array
                  items: {type: object, properties: *name}
            status:
              type: object
              properties:
                function:
                  type: object
                  properties:
                    configMap: {type: string, description: "The ConfigMap of the inline or referenced code, while that exists."}
    - {name: v1beta1, served: true, storage: false, subresources: {status: {}}, schema: *current}
    - {name: v1alpha3, served: true, storage: false, subresources: {status: {}}, schema: *current}
    # Keptn's own samples of these two have no spec.
    - name: v1alpha2
      served: true
      storage: false
      subresources: {status: {}}
      schema: &early
        openAPIV3Schema: {description: A script or a container that a task can run., type: object, properties: *fields}
    - {name: v1alpha1, served: true, storage: false, subresources: {status: {}}, schema: *early}
