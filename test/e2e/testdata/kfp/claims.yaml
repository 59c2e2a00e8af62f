# createpvc, and a pod that writes to the claim.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: claims}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: claims}
    root:
      outputDefinitions: &name
        parameters:
          name: {parameterType: STRING}
      dag:
        tasks:
          createpvc:
            componentRef: {name: createpvc}
            inputs:
              parameters:
                access_modes: {runtimeValue: {constant: [ReadWriteOnce]}}
                size: {runtimeValue: {constant: 5Mi}}
                pvc_name_suffix: {runtimeValue: {constant: -data}}
          write:
            componentRef: {name: write}
        outputs:
          parameters:
            name: {valueFromParameter: {producerSubtask: createpvc, outputParameterKey: name}}
    components:
      createpvc:
        executorLabel: createpvc
        inputDefinitions:
          parameters:
            access_modes: {parameterType: LIST}
            size: {parameterType: STRING}
            pvc_name_suffix: {parameterType: STRING, isOptional: true}
        outputDefinitions: *name
      write: {executorLabel: write}
    deploymentSpec:
      executors:
        createpvc:
          container: {image: argostub/createpvc}
        write:
          container: {image: busybox, command: [sh, -ec, echo >/data/file]}
  platformSpec:
    platforms:
      kubernetes:
        deploymentSpec:
          executors:
            write:
              pvcMount:
                - mountPath: /data
                  pvcNameParameter: {taskOutputParameter: {producerTask: createpvc, outputParameterKey: name}}
