# Two branches, each of which creates a claim, mounts it in a task and deletes the claim.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: two-claims}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: two-claims}
    root:
      dag:
        tasks:
          create-a: &create
            componentRef: {name: createpvc}
            inputs:
              parameters:
                access_modes: {runtimeValue: {constant: [ReadWriteOnce]}}
                size: {runtimeValue: {constant: 5Mi}}
                pvc_name_suffix: {runtimeValue: {constant: -data}}
          create-b: *create
          work-a: {componentRef: {name: work-a}, dependentTasks: [create-a]}
          work-b: {componentRef: {name: work-b}, dependentTasks: [create-b]}
          delete-a:
            componentRef: {name: deletepvc}
            dependentTasks: [work-a]
            inputs: {parameters: {pvc_name: {taskOutputParameter: {producerTask: create-a, outputParameterKey: name}}}}
          delete-b:
            componentRef: {name: deletepvc}
            dependentTasks: [work-b]
            inputs: {parameters: {pvc_name: {taskOutputParameter: {producerTask: create-b, outputParameterKey: name}}}}
    components:
      createpvc:
        executorLabel: createpvc
        inputDefinitions:
          parameters:
            access_modes: {parameterType: LIST}
            size: {parameterType: STRING}
            pvc_name_suffix: {parameterType: STRING, isOptional: true}
        outputDefinitions: {parameters: {name: {parameterType: STRING}}}
      deletepvc:
        executorLabel: deletepvc
        inputDefinitions: {parameters: {pvc_name: {parameterType: STRING}}}
      work-a: {executorLabel: work-a}
      work-b: {executorLabel: work-b}
    deploymentSpec:
      executors:
        createpvc: {container: {image: argostub/createpvc}}
        deletepvc: {container: {image: argostub/deletepvc}}
        work-a: &work {container: {image: busybox, command: ["true"]}}
        work-b: *work
  platformSpec:
    platforms:
      kubernetes:
        deploymentSpec:
          executors:
            work-a:
              nodeSelector: {labels: {type: kwok}}
              tolerations: [{key: kwok, operator: Exists}]
              pvcMount:
                - mountPath: /data
                  pvcNameParameter: {taskOutputParameter: {producerTask: create-a, outputParameterKey: name}}
            work-b:
              nodeSelector: {labels: {type: kwok}}
              tolerations: [{key: kwok, operator: Exists}]
              pvcMount:
                - mountPath: /data
                  pvcNameParameter: {taskOutputParameter: {producerTask: create-b, outputParameterKey: name}}
