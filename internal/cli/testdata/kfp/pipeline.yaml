# PIPELINE DEFINITION
# Name: plot-points
components:
  comp-plot:
    executorLabel: exec-plot
    inputDefinitions:
      parameters:
        x:
          parameterType: NUMBER_INTEGER
        y:
          parameterType: STRING
  comp-for-loop-1:
    dag:
      tasks:
        plot:
          componentRef:
            name: comp-plot
          inputs:
            parameters:
              x:
                componentInputParameter: pipelinechannel--xs-loop-item
              y:
                componentInputParameter: pipelinechannel--y
    inputDefinitions:
      parameters:
        pipelinechannel--xs-loop-item:
          parameterType: NUMBER_INTEGER
        pipelinechannel--y:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-plot:
      container:
        command:
        - echo
        - '{{$.inputs.parameters[''x'']}}'
        - 09
        image: busybox
pipelineInfo:
  name: plot-points
root:
  dag:
    tasks:
      for-loop-1:
        componentRef:
          name: comp-for-loop-1
        inputs:
          parameters:
            pipelinechannel--xs:
              componentInputParameter: xs
            pipelinechannel--y:
              componentInputParameter: y
        parameterIterator:
          itemInput: pipelinechannel--xs-loop-item
          items:
            inputParameter: pipelinechannel--xs
  inputDefinitions:
    parameters:
      scale:
        defaultValue: 1.0e-05
        isOptional: true
        parameterType: NUMBER_DOUBLE
      xs:
        parameterType: LIST
      y:
        defaultValue: 1e-5
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.15.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-plot:
          emptyDirMounts:
          - mountPath: /scratch
            volumeName: scratch
