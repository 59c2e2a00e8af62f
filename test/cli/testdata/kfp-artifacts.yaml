apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: train}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: KFPPipeline
    spec:
      pipelineSpec:
        schemaVersion: 2.1.0
        pipelineInfo: {name: train}
        root: {dag: {tasks: {train: {componentRef: {name: train}}}}}
        components:
          train:
            executorLabel: train
            outputDefinitions:
              parameters: {history: {parameterType: STRING}}
              artifacts: {model: {artifactType: {schemaTitle: system.Model}}}
        deploymentSpec:
          executors:
            train:
              container:
                image: busybox
                command: [sh, -ec, 'echo weights >"$0"; seq 5000 >"$1"']
                args: ["{{$.outputs.artifacts['model'].path}}", "{{$.outputs.parameters['history'].output_file}}"]
