# If and Else on a task's output, joined by OneOf. The first attempt of that task fails.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: branches}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: branches}
    root:
      outputDefinitions: &verdict
        parameters:
          verdict: {parameterType: STRING}
      dag:
        tasks:
          count:
            componentRef: {name: count}
            retryPolicy: {maxRetryCount: 2, backoffDuration: 1s, backoffFactor: 2.0, backoffMaxDuration: 3600s}
          condition-1:
            componentRef: {name: condition}
            inputs: &counted
              parameters:
                pipelinechannel--attempts: {taskOutputParameter: {producerTask: count, outputParameterKey: attempts}}
            triggerPolicy: {condition: "int(inputs.parameter_values['pipelinechannel--attempts']) == 1"}
          condition-2:
            componentRef: {name: condition}
            inputs: *counted
            triggerPolicy: {condition: "!(int(inputs.parameter_values['pipelinechannel--attempts']) == 1)"}
        outputs:
          parameters:
            verdict:
              valueFromOneof:
                parameterSelectors:
                  - {producerSubtask: condition-1, outputParameterKey: verdict}
                  - {producerSubtask: condition-2, outputParameterKey: verdict}
    components:
      count:
        executorLabel: count
        outputDefinitions:
          parameters:
            attempts: {parameterType: NUMBER_INTEGER}
      condition:
        inputDefinitions:
          parameters:
            pipelinechannel--attempts: {parameterType: NUMBER_INTEGER}
        outputDefinitions: *verdict
        dag:
          tasks:
            judge:
              componentRef: {name: judge}
              inputs:
                parameters:
                  attempts: {componentInputParameter: pipelinechannel--attempts}
          outputs:
            parameters:
              verdict: {valueFromParameter: {producerSubtask: judge, outputParameterKey: verdict}}
      judge:
        executorLabel: judge
        inputDefinitions:
          parameters:
            attempts: {parameterType: NUMBER_INTEGER}
        outputDefinitions: *verdict
    deploymentSpec:
      executors:
        count:
          container:
            image: busybox
            command: [sh, -ec, 'echo >>"$0"; wc -l <"$0" >"$1"; test "$(cat "$1")" -gt 1']
            args: ["{{$.pipeline_root}}/attempts", "{{$.outputs.parameters['attempts'].output_file}}"]
        judge:
          container:
            image: busybox
            command: [sh, -ec, 'printf "took $0 attempts" >"$1"']
            args: ["{{$.inputs.parameters['attempts']}}", "{{$.outputs.parameters['verdict'].output_file}}"]
