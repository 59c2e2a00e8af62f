# Unknown fields are kept, since the SDK writes some that mean nothing here.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pipelineloops.custom.tekton.dev}
spec:
  group: custom.tekton.dev
  scope: Namespaced
  names: {kind: PipelineLoop, listKind: PipelineLoopList, plural: pipelineloops, singular: pipelineloop, categories: [tekton, tekton-pipelines]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A pipeline to run once for each item of a list or a range.
          type: object
          required: [spec]
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
                - rule: has(self.pipelineRef) != has(self.pipelineSpec)
                  message: set exactly one of pipelineRef and pipelineSpec
              properties:
                pipelineRef: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The Pipeline to run.}
                pipelineSpec: {type: object, x-kubernetes-preserve-unknown-fields: true, description: "The pipeline to run, embedded."}
                iterateParam: {type: string, description: "Names the param that holds the list. Without it, the params from, to and step give a range."}
                iterateParamStringSeparator: {type: string, description: Names the param that holds the list's separator.}
                iterateNumeric: {type: string, description: Names the body's param that gets the range's value.}
                iterationNumberParam: {type: string, description: "Names the body's param that gets the position, from 1."}
                parallelism: {type: integer, minimum: 0, description: The most iterations at once. 0 is the setting loop-parallelism.}
                timeout: {type: string, description: The time that each iteration has.}
                retries: {type: integer, minimum: 0, description: The further attempts that each iteration has.}
                serviceAccountName: {type: string}
                podTemplate: {type: object, x-kubernetes-preserve-unknown-fields: true}
                workspaces: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
                taskRunSpecs: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
