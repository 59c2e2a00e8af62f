# A model is made of a link, one task edits its input and returns it, and the last reads both.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: files}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: files}
    root:
      outputDefinitions:
        parameters: {report: {parameterType: STRING}}
      dag:
        tasks:
          fetch:
            componentRef: {name: fetch}
          edit:
            componentRef: {name: edit}
            inputs:
              artifacts:
                model: {taskOutputArtifact: {producerTask: fetch, outputArtifactKey: model}}
          read:
            componentRef: {name: read}
            inputs:
              artifacts:
                model: {taskOutputArtifact: {producerTask: fetch, outputArtifactKey: model}}
                edited: {taskOutputArtifact: {producerTask: edit, outputArtifactKey: edited}}
        outputs:
          parameters:
            report: {valueFromParameter: {producerSubtask: read, outputParameterKey: report}}
    components:
      fetch:
        executorLabel: fetch
        outputDefinitions:
          artifacts: {model: {artifactType: {schemaTitle: system.Model}}}
      edit:
        executorLabel: edit
        inputDefinitions:
          artifacts: {model: {artifactType: {schemaTitle: system.Model}}}
        outputDefinitions:
          artifacts: {edited: {artifactType: {schemaTitle: system.Model}}}
      read:
        executorLabel: read
        inputDefinitions:
          artifacts:
            model: {artifactType: {schemaTitle: system.Model}}
            edited: {artifactType: {schemaTitle: system.Model}}
        outputDefinitions:
          parameters: {report: {parameterType: STRING}}
    deploymentSpec:
      executors:
        fetch:
          container:
            image: busybox
            command: [sh, -ec, 'printf weights >/tmp/blob; mkdir "$0"; ln -s /tmp/blob "$0/file"']
            args: ["{{$.outputs.artifacts['model'].path}}"]
        edit:
          container:
            image: busybox
            command:
              - sh
              - -ec
              - |
                chmod 600 "$0/file"
                printf ', tuned' >>"$0/file"
                printf '{"artifacts": {"edited": {"artifacts": [{"uri": "%s"}]}}}' "$1" >"$2"
            args:
              - "{{$.inputs.artifacts['model'].path}}"
              - "{{$.inputs.artifacts['model'].uri}}"
              - "{{$.outputs.output_file}}"
        read:
          container:
            image: busybox
            command: [sh, -ec, 'exec >"$2"; cat "$0/file"; printf " / "; cat "$1/file"']
            args:
              - "{{$.inputs.artifacts['model'].path}}"
              - "{{$.inputs.artifacts['edited'].path}}"
              - "{{$.outputs.parameters['report'].output_file}}"
