# A task fails inside an exit handler. Each task that runs after it succeeds only if its input matches a pattern.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: exit}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: exit}
    root:
      dag:
        tasks:
          exit-handler-1:
            componentRef: {name: exit-handler}
          notify:
            componentRef: {name: match}
            dependentTasks: [exit-handler-1]
            triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}
            inputs:
              parameters:
                text: {taskFinalStatus: {producerTask: exit-handler-1}}
                pattern: {runtimeValue: {constant: 'code 3.*"pipelineTaskName":"exit-handler-1","state":"FAILED"'}}
    components:
      exit-handler:
        dag:
          tasks:
            crash:
              componentRef: {name: crash}
            strict:
              componentRef: {name: match}
              inputs: &after-crash
                parameters:
                  text: {taskOutputParameter: {producerTask: crash, outputParameterKey: count}}
                  pattern: {runtimeValue: {constant: ^fallback$}}
            lenient:
              componentRef: {name: match}
              inputs: *after-crash
              triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}
      crash:
        executorLabel: crash
        outputDefinitions:
          parameters:
            count: {parameterType: NUMBER_INTEGER}
      match:
        executorLabel: match
        inputDefinitions:
          parameters:
            text: {parameterType: STRING, defaultValue: fallback, isOptional: true}
            pattern: {parameterType: STRING}
    deploymentSpec:
      executors:
        crash:
          container: {image: busybox, command: [sh, -c, exit 3]}
        match:
          container:
            image: busybox
            command: [sh, -ec, 'echo "$0" | grep "$1"']
            args: ["{{$.inputs.parameters['text']}}", "{{$.inputs.parameters['pattern']}}"]
