needs: 300-kfppipeline.yaml
before:
  objects:
    - apiVersion: weft.dev/v1alpha1
      kind: KFPPipeline
      metadata: {name: best-guess}
      spec:
        pipelineSpec:
          schemaVersion: 2.1.0
          pipelineInfo: {name: best-guess}
          root:
            inputDefinitions:
              parameters:
                guesses: {parameterType: LIST, defaultValue: [10.0, 25.0, 50.0], isOptional: true}
            outputDefinitions:
              parameters:
                errors: {parameterType: LIST}
                least: {parameterType: NUMBER_INTEGER}
            dag:
              tasks:
                prepare:
                  componentRef: {name: comp-prepare}
                  cachingOptions: {enableCache: true}
                for-loop-1:
                  componentRef: {name: comp-for-loop-1}
                  inputs:
                    parameters:
                      pipelinechannel--guesses: {componentInputParameter: guesses}
                    artifacts:
                      pipelinechannel--data: {taskOutputArtifact: {producerTask: prepare, outputArtifactKey: data}}
                  parameterIterator:
                    itemInput: pipelinechannel--guess
                    items: {inputParameter: pipelinechannel--guesses}
                  iteratorPolicy: {parallelismLimit: 2}
                pick:
                  componentRef: {name: comp-pick}
                  cachingOptions: {enableCache: true}
                  inputs:
                    parameters:
                      errors: {taskOutputParameter: {producerTask: for-loop-1, outputParameterKey: pipelinechannel--error}}
              outputs:
                parameters:
                  errors: {valueFromParameter: {producerSubtask: for-loop-1, outputParameterKey: pipelinechannel--error}}
                  least: {valueFromParameter: {producerSubtask: pick, outputParameterKey: least}}
          components:
            comp-prepare:
              executorLabel: exec-prepare
              outputDefinitions:
                artifacts:
                  data: {artifactType: {schemaTitle: system.Dataset, schemaVersion: 0.0.1}}
            comp-for-loop-1:
              inputDefinitions:
                parameters:
                  pipelinechannel--guess: {parameterType: NUMBER_INTEGER}
                artifacts:
                  pipelinechannel--data: {artifactType: {schemaTitle: system.Dataset, schemaVersion: 0.0.1}}
              outputDefinitions:
                parameters:
                  pipelinechannel--error: {parameterType: LIST}
              dag:
                tasks:
                  score:
                    componentRef: {name: comp-score}
                    cachingOptions: {enableCache: true}
                    inputs:
                      parameters:
                        guess: {componentInputParameter: pipelinechannel--guess}
                      artifacts:
                        data: {componentInputArtifact: pipelinechannel--data}
                outputs:
                  parameters:
                    pipelinechannel--error: {valueFromParameter: {producerSubtask: score, outputParameterKey: error}}
            comp-score:
              executorLabel: exec-score
              inputDefinitions:
                parameters:
                  guess: {parameterType: NUMBER_INTEGER}
                artifacts:
                  data: {artifactType: {schemaTitle: system.Dataset, schemaVersion: 0.0.1}}
              outputDefinitions:
                parameters:
                  error: {parameterType: NUMBER_INTEGER}
            comp-pick:
              executorLabel: exec-pick
              inputDefinitions:
                parameters:
                  errors: {parameterType: LIST}
              outputDefinitions:
                parameters:
                  least: {parameterType: NUMBER_INTEGER}
          deploymentSpec:
            executors:
              exec-prepare:
                container:
                  image: busybox
                  command: [sh, -ec, 'printf "10\n20\n60\n" >"$0"']
                  args: ["{{$.outputs.artifacts['data'].path}}"]
              exec-score:
                container:
                  image: busybox
                  command:
                    - sh
                    - -ec
                    - |
                      sum=0
                      for sample in $(cat "$1"); do sum=$((sum + (sample - $0) * (sample - $0))); done
                      echo $sum >"$2"
                  args:
                    - "{{$.inputs.parameters['guess']}}"
                    - "{{$.inputs.artifacts['data'].path}}"
                    - "{{$.outputs.parameters['error'].output_file}}"
              exec-pick:
                container:
                  image: busybox
                  command: [sh, -ec, 'echo "$0" | tr -d "[]" | tr , "\n" | sort -n | head -1 >"$1"']
                  args: ["{{$.inputs.parameters['errors']}}", "{{$.outputs.parameters['least'].output_file}}"]
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: guess}
      spec:
        params: [{name: guesses, value: "[10, 25]"}]
        customRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: best-guess}
script:
  guess/prepare:
    results: {outputs: '{"base": "/kfp-artifacts/prepare", "artifacts": {"data": [{}]}}'}
  guess/for-loop-1[10]/score:
    results: {outputs: '{"base": "/kfp-artifacts/score-10", "parameters": {"error": 2600}}'}
  guess/for-loop-1[25]/score:
    until: upgraded
    results: {outputs: '{"base": "/kfp-artifacts/score-25", "parameters": {"error": 1475}}'}
  guess/pick:
    results: {outputs: '{"base": "/kfp-artifacts/pick", "parameters": {"least": 1475}}'}
children: [guess/prepare, "guess/for-loop-1[10]/score", "guess/for-loop-1[25]/score", guess/pick]
runs:
  guess: {reason: Succeeded, results: {errors: "[2600,1475]", least: "1475"}}
fixtures: {kfppipeline: guess}
