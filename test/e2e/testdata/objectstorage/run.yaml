apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: stored}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: KFPPipeline
    spec:
      pipelineRoot: s3://pipelines/runs
      pipelineSpec:
        schemaVersion: 2.1.0
        pipelineInfo: {name: stored}
        root:
          dag:
            tasks:
              train:
                componentRef: {name: comp-train}
              score:
                componentRef: {name: comp-score}
                inputs:
                  artifacts:
                    model: {taskOutputArtifact: {producerTask: train, outputArtifactKey: model}}
                  parameters:
                    losses: {taskOutputParameter: {producerTask: train, outputParameterKey: losses}}
            outputs:
              parameters:
                report: {valueFromParameter: {producerSubtask: score, outputParameterKey: report}}
              artifacts:
                model: {artifactSelectors: [{producerSubtask: train, outputArtifactKey: model}]}
          outputDefinitions:
            parameters: {report: {parameterType: STRING}}
            artifacts: {model: {artifactType: {schemaTitle: system.Model}}}
        components:
          comp-train:
            executorLabel: exec-train
            outputDefinitions:
              parameters: {losses: {parameterType: LIST}}
              artifacts: {model: {artifactType: {schemaTitle: system.Model}}}
          comp-score:
            executorLabel: exec-score
            inputDefinitions:
              parameters: {losses: {parameterType: LIST}}
              artifacts: {model: {artifactType: {schemaTitle: system.Model}}}
            outputDefinitions:
              parameters: {report: {parameterType: STRING}}
        deploymentSpec:
          executors:
            # The weights are private to root, and the losses are too large for a result.
            exec-train:
              container:
                image: busybox
                command: [sh, -ec, 'umask 077; mkdir -p "$0/layers"; echo weights >"$0/layers/1"; echo "[$(seq -s, 2000)]" >"$1"']
                args: ["{{$.outputs.artifacts['model'].path}}", "{{$.outputs.parameters['losses'].output_file}}"]
            exec-score:
              container:
                image: busybox
                command: [sh, -ec, '[ ! -e /weft-storage ]; printf "%s %s" "$(cat "$0/layers/1")" "${1##*,}" >"$2"']
                args:
                  - "{{$.inputs.artifacts['model'].path}}"
                  - "{{$.inputs.parameters['losses']}}"
                  - "{{$.outputs.parameters['report'].output_file}}"
