# Typed values, a spilled one, artifacts and an importer go from one pod to another, which reports what it got.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: values}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: values}
    root:
      inputDefinitions:
        parameters:
          size: {parameterType: NUMBER_INTEGER, defaultValue: 5000.0, isOptional: true}
          secret: {parameterType: STRING}
      outputDefinitions:
        parameters:
          report: {parameterType: STRING}
        artifacts:
          model: {artifactType: {schemaTitle: system.Model}}
      dag:
        tasks:
          produce:
            componentRef: {name: produce}
            inputs:
              parameters:
                size: {componentInputParameter: size}
          importer:
            componentRef: {name: importer}
            inputs:
              parameters:
                uri: {runtimeValue: {constant: "{{$.pipeline_root}}/notes.txt"}}
          consume:
            componentRef: {name: consume}
            inputs:
              parameters:
                depth:
                  taskOutputParameter: {producerTask: produce, outputParameterKey: config}
                  parameterExpressionSelector: parseJson(string_value)["depth"]
                padding: {taskOutputParameter: {producerTask: produce, outputParameterKey: padding}}
                pipelinechannel--raw: {taskOutputParameter: {producerTask: produce, outputParameterKey: raw}}
                quoted: {runtimeValue: {constant: "<{{$.inputs.parameters['pipelinechannel--raw']}}>"}}
              artifacts:
                model: {taskOutputArtifact: {producerTask: produce, outputArtifactKey: model}}
                notes: {taskOutputArtifact: {producerTask: importer, outputArtifactKey: artifact}}
        outputs:
          parameters:
            report: {valueFromParameter: {producerSubtask: consume, outputParameterKey: report}}
          artifacts:
            model: {artifactSelectors: [{producerSubtask: produce, outputArtifactKey: model}]}
    components:
      produce:
        executorLabel: produce
        inputDefinitions:
          parameters:
            size: {parameterType: NUMBER_INTEGER}
        outputDefinitions:
          parameters:
            config: {parameterType: STRUCT}
            padding: {parameterType: STRING}
            raw: {parameterType: STRING}
          artifacts:
            model: {artifactType: {schemaTitle: system.Model}}
      importer:
        executorLabel: importer
        inputDefinitions:
          parameters:
            uri: {parameterType: STRING}
        outputDefinitions:
          artifacts:
            artifact: {artifactType: {schemaTitle: system.Dataset}}
      consume:
        executorLabel: consume
        inputDefinitions:
          parameters:
            depth: {parameterType: NUMBER_INTEGER}
            padding: {parameterType: STRING}
            quoted: {parameterType: STRING}
            unset: {parameterType: STRING, isOptional: true}
          artifacts:
            model: {artifactType: {schemaTitle: system.Model}}
            notes: {artifactType: {schemaTitle: system.Dataset}}
        outputDefinitions:
          parameters:
            report: {parameterType: STRING}
    deploymentSpec:
      executors:
        importer:
          importer:
            artifactUri: {runtimeParameter: uri}
            typeSchema: {schemaTitle: system.Dataset}
            metadata: {origin: field}
        produce:
          container:
            image: busybox
            command:
              - sh
              - -ec
              - |
                printf "%$0s" . >"$1"
                mkdir "$2" && echo weights >"$2/file"
                echo noted >"$3/notes.txt"
                printf '%s' '$(params.size) $$(KFP_POD_NAME) $$$$ {{' '$.pipeline_job_name}}' >"$4"
                echo '{"parameterValues": {"config": {"depth": 4.0}},
                  "artifacts": {"model": {"artifacts": [{"metadata": {"accuracy": 0.75}}]}}}' >"$5"
            args:
              - "{{$.inputs.parameters['size']}}"
              - "{{$.outputs.parameters['padding'].output_file}}"
              - "{{$.outputs.artifacts['model'].path}}"
              - "{{$.pipeline_root}}"
              - "{{$.outputs.parameters['raw'].output_file}}"
              - "{{$.outputs.output_file}}"
        consume:
          container:
            image: busybox
            env: [{name: TASK, value: "{{$.pipeline_job_name}}/{{$.pipeline_task_name}}"}]
            resources: {resourceMemoryLimit: 64Mi}
            command:
              - sh
              - -ec
              - |
                exec >"$0"
                echo "padding ${#1}"
                cat "$2/file" "$3"
                shift 3
                printf '%s\n' "$@"
                echo "$TASK $TOKEN $TEAM $(cat /settings/level)"
            args:
              - "{{$.outputs.parameters['report'].output_file}}"
              - "{{$.inputs.parameters['padding']}}"
              - "{{$.inputs.artifacts['model'].path}}"
              - "{{$.inputs.artifacts['notes'].path}}"
              - "{{$.inputs.artifacts['model'].metadata['accuracy']}} {{$.inputs.artifacts['notes'].metadata}}"
              - "{{$.inputs.parameters['quoted']}}"
              - '{"Concat": ["--depth=", "{{$.inputs.parameters[''depth'']}}"]}'
              - '{"IfPresent": {"InputName": "unset", "Then": "--set", "Else": ["--not", "set"]}}'
  platformSpec:
    platforms:
      kubernetes:
        deploymentSpec:
          executors:
            consume:
              secretAsEnv:
                - secretNameParameter: {componentInputParameter: secret}
                  keyToEnv: [{secretKey: token, envVar: TOKEN}]
              configMapAsVolume: [{configMapName: settings, mountPath: /settings}]
              podMetadata: {labels: {team: vision}}
              fieldPathAsEnv: [{name: TEAM, fieldPath: "metadata.labels['team']"}]
---
apiVersion: v1
kind: Secret
metadata: {name: registry}
stringData: {token: sesame}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {level: debug}
