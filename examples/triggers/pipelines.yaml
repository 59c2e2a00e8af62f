# Two pipelines in the form that the KFP SDK compiles to. The model is the mean of some numbers.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: train}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: train}
    root:
      inputDefinitions:
        parameters:
          samples: {parameterType: STRING}
      outputDefinitions:
        artifacts:
          model: {artifactType: {schemaTitle: system.Model, schemaVersion: 0.0.1}}
      dag:
        tasks:
          fit:
            taskInfo: {name: fit}
            componentRef: {name: comp-fit}
            inputs:
              parameters:
                samples: {componentInputParameter: samples}
        outputs:
          artifacts:
            model:
              artifactSelectors: [{producerSubtask: fit, outputArtifactKey: model}]
    components:
      comp-fit:
        executorLabel: exec-fit
        inputDefinitions:
          parameters:
            samples: {parameterType: STRING}
        outputDefinitions:
          artifacts:
            model: {artifactType: {schemaTitle: system.Model, schemaVersion: 0.0.1}}
    deploymentSpec:
      executors:
        exec-fit:
          container:
            image: busybox
            command:
              - sh
              - -ec
              - |
                sum=0 count=0
                for sample in $0; do sum=$((sum + sample)) count=$((count + 1)); done
                echo $((sum / count)) > "$1"
            args: ["{{$.inputs.parameters['samples']}}", "{{$.outputs.artifacts['model'].path}}"]
---
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: score}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: score}
    root:
      inputDefinitions:
        parameters:
          observed: {parameterType: NUMBER_INTEGER}
        artifacts:
          model: {artifactType: {schemaTitle: system.Model, schemaVersion: 0.0.1}}
      outputDefinitions:
        parameters:
          error: {parameterType: NUMBER_INTEGER}
      dag:
        tasks:
          compare:
            taskInfo: {name: compare}
            componentRef: {name: comp-compare}
            inputs:
              parameters:
                observed: {componentInputParameter: observed}
              artifacts:
                model: {componentInputArtifact: model}
        outputs:
          parameters:
            error:
              valueFromParameter: {producerSubtask: compare, outputParameterKey: error}
    components:
      comp-compare:
        executorLabel: exec-compare
        inputDefinitions:
          parameters:
            observed: {parameterType: NUMBER_INTEGER}
          artifacts:
            model: {artifactType: {schemaTitle: system.Model, schemaVersion: 0.0.1}}
        outputDefinitions:
          parameters:
            error: {parameterType: NUMBER_INTEGER}
    deploymentSpec:
      executors:
        exec-compare:
          container:
            image: busybox
            command:
              - sh
              - -ec
              - |
                predicted=$(cat "$1")
                printf %d $(($0 - predicted)) > "$2"
            args:
              - "{{$.inputs.parameters['observed']}}"
              - "{{$.inputs.artifacts['model'].path}}"
              - "{{$.outputs.parameters['error'].output_file}}"
