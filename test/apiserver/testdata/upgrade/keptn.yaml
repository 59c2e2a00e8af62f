needs: compat/keptn
before:
  objects:
    - apiVersion: lifecycle.keptn.sh/v1
      kind: KeptnTaskDefinition
      metadata: {name: notify}
      spec:
        python:
          parameters: {map: {channel: general}}
          inline: {code: 'print("released")'}
    - apiVersion: lifecycle.keptn.sh/v1
      kind: KeptnTaskDefinition
      metadata: {name: notify-releases}
      spec:
        retries: 1
        python:
          functionRef: {name: notify}
          parameters: {map: {channel: releases}}
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: tell}
      spec:
        params: [{name: region, value: eu-west}]
        customRef: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, name: notify-releases}
script:
  tell/python: {until: stopped, failures: 1}
children: [tell/python, tell/python]
runs:
  tell: {reason: Succeeded}
fixtures: {keptn: tell}
