# Each container reads the scope from the journal that the old release wrote for the root.
needs: compat/kfp-tekton
before:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: root}
      spec:
        customRef: &kind {apiVersion: custom.tekton.dev/v1alpha1, kind: KFPTask}
        params:
          - {name: type, value: ROOT_DAG}
          - {name: pipeline-name, value: greet}
          - {name: runtime-config, value: '{"parameterValues": {"who": "world"}}'}
          - name: component
            value: >-
              {"inputDefinitions": {"parameters": {"who": {"parameterType": "STRING"}}},
              "dag": {"tasks": {"say": {"componentRef": {"name": "comp-say"}, "taskInfo": {"name": "say"}}}}}
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: say}
      spec: &say
        customRef: *kind
        params:
          - {name: type, value: CONTAINER}
          - {name: pipeline-name, value: greet}
          - {name: dag-execution-id, value: $(runs.root.results.execution-id)}
          - name: task
            value: '{"taskInfo": {"name": "say"}, "componentRef": {"name": "comp-say"}, "inputs": {"parameters": {"who": {"componentInputParameter": "who"}}}}'
          - name: component
            value: >-
              {"executorLabel": "exec-say", "inputDefinitions": {"parameters": {"who": {"parameterType": "STRING"}}},
              "outputDefinitions": {"parameters": {"length": {"parameterType": "NUMBER_INTEGER"}}}}
          - name: container
            value: >-
              {"image": "busybox", "command": ["sh", "-ec", "printf $0 | wc -c >$1"],
              "args": ["{{$.inputs.parameters['who']}}", "{{$.outputs.parameters['length'].output_file}}"]}
after:
  objects:
    - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: say-later}, spec: *say}
script:
  say/task:
    until: upgraded
    results: &length {outputs: '{"base": "/kfp-artifacts/say", "parameters": {"length": 5}}'}
  say-later/task: {results: *length}
children: [say/task, say-later/task]
runs:
  root: {reason: Succeeded, results: {condition: ""}}
  say: {reason: Succeeded, results: {condition: ""}}
  say-later: {reason: Succeeded, results: {condition: ""}}
fixtures: {kfptask-root: root, kfptask-container: say}
