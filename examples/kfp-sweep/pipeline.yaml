# A ParallelFor over 2,000 computed trials, of which a condition picks two. Another condition, an f-string and the
# pipeline's output each read a value of 100 KB.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: sweep}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: sweep}
    root:
      outputDefinitions:
        parameters:
          scores: {parameterType: LIST}
          vocabulary: {parameterType: STRING}
          quoted: {parameterType: NUMBER_INTEGER}
      dag:
        tasks:
          suggest:
            componentRef: {name: suggest}
          for-loop-1:
            componentRef: {name: each-trial}
            inputs:
              parameters:
                pipelinechannel--trials: {taskOutputParameter: {producerTask: suggest, outputParameterKey: trials}}
            parameterIterator:
              items: {inputParameter: pipelinechannel--trials}
              itemInput: pipelinechannel--trial
          measure:
            componentRef: {name: measure}
            triggerPolicy: {condition: "inputs.parameter_values['pipelinechannel--vocabulary'] != ''"}
            inputs:
              parameters:
                pipelinechannel--vocabulary: {taskOutputParameter: {producerTask: suggest, outputParameterKey: vocabulary}}
                text: {runtimeValue: {constant: "<{{$.inputs.parameters['pipelinechannel--vocabulary']}}>"}}
        outputs:
          parameters:
            scores: {valueFromParameter: {producerSubtask: for-loop-1, outputParameterKey: score}}
            vocabulary: {valueFromParameter: {producerSubtask: suggest, outputParameterKey: vocabulary}}
            quoted: {valueFromParameter: {producerSubtask: measure, outputParameterKey: length}}
    components:
      suggest:
        executorLabel: suggest
        outputDefinitions:
          parameters:
            trials: {parameterType: LIST}
            vocabulary: {parameterType: STRING}
      each-trial:
        inputDefinitions:
          parameters:
            pipelinechannel--trials: {parameterType: LIST}
            pipelinechannel--trial: {parameterType: STRUCT}
        outputDefinitions:
          parameters:
            score: {parameterType: LIST}
        dag:
          tasks:
            train:
              componentRef: {name: train}
              triggerPolicy: {condition: "int(inputs.parameter_values['depth']) % 1000 == 0"}
              inputs:
                parameters:
                  depth:
                    componentInputParameter: pipelinechannel--trial
                    parameterExpressionSelector: parseJson(string_value)["depth"]
          outputs:
            parameters:
              score: {valueFromParameter: {producerSubtask: train, outputParameterKey: score}}
      train:
        executorLabel: train
        inputDefinitions:
          parameters:
            depth: {parameterType: NUMBER_INTEGER}
        outputDefinitions:
          parameters:
            score: {parameterType: NUMBER_INTEGER}
      measure:
        executorLabel: measure
        inputDefinitions:
          parameters:
            text: {parameterType: STRING}
        outputDefinitions:
          parameters:
            length: {parameterType: NUMBER_INTEGER}
    deploymentSpec:
      executors:
        suggest:
          container:
            image: busybox
            command:
              - sh
              - -ec
              - |
                seq 2000 | awk '{ printf "%s{\"depth\": %d, \"optimizer\": \"adam\"}", NR == 1 ? "[" : ",", $1 } END { print "]" }' >"$0"
                seq 10000 | xargs printf 'word%05d ' >"$1"
            args: ["{{$.outputs.parameters['trials'].output_file}}", "{{$.outputs.parameters['vocabulary'].output_file}}"]
        train:
          container:
            image: busybox
            command: [sh, -ec, 'expr "$0" / 100 >"$1"']
            args: ["{{$.inputs.parameters['depth']}}", "{{$.outputs.parameters['score'].output_file}}"]
        measure:
          container:
            image: busybox
            command: [sh, -ec, 'echo ${#0} >"$1"']
            args: ["{{$.inputs.parameters['text']}}", "{{$.outputs.parameters['length'].output_file}}"]
