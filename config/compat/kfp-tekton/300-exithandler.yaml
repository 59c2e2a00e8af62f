apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: exithandlers.custom.tekton.dev}
spec:
  group: custom.tekton.dev
  scope: Namespaced
  names: {kind: ExitHandler, listKind: ExitHandlerList, plural: exithandlers, singular: exithandler, categories: [tekton, tekton-pipelines]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A pipeline to run from another's finally.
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
                podTemplate: {type: object, x-kubernetes-preserve-unknown-fields: true}
