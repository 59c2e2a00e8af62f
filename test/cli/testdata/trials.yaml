# Each trial reports what the KFP SDK's Metrics, ClassificationMetrics and Markdown would.
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: trials}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: trials}
    root:
      dag:
        tasks:
          sweep:
            componentRef: {name: trial}
            parameterIterator: {itemInput: depth, items: {raw: "[2, 9, 4]"}}
    components:
      trial:
        inputDefinitions: &depth
          parameters: {depth: {parameterType: NUMBER_INTEGER}}
        dag:
          tasks:
            train:
              componentRef: {name: train}
              inputs:
                parameters: {depth: {componentInputParameter: depth}}
      train:
        executorLabel: train
        inputDefinitions: *depth
        outputDefinitions:
          artifacts:
            scores: {artifactType: {schemaTitle: system.Metrics}}
            classes: {artifactType: {schemaTitle: system.ClassificationMetrics}}
            notes: {artifactType: {schemaTitle: system.Markdown}}
    deploymentSpec:
      executors:
        train:
          container:
            image: busybox
            command:
              - sh
              - -c
              - |
                printf '# Depth %s\n\n<script>alert(1)</script>\n\nIt is **done**.\n' "$0" >"$1"
                cat >"$2" <<END
                {"artifacts": {
                  "scores": {"artifacts": [{"metadata": {"accuracy": 0.8$0}}]},
                  "classes": {"artifacts": [{"metadata": {
                    "confidenceMetrics": [
                      {"confidenceThreshold": 1, "recall": 0, "falsePositiveRate": 0},
                      {"confidenceThreshold": 0.5, "recall": 0.8, "falsePositiveRate": 0.2},
                      $([ "$0" != 2 ] || seq 300 399 | sed 's/.*/{"confidenceThreshold": 0.1, "recall": 0.9, "falsePositiveRate": 0.&},/')
                      {"confidenceThreshold": 0, "recall": 1, "falsePositiveRate": 1}],
                    "confusionMatrix": {"annotationSpecs": [{"displayName": "cat"}, {"displayName": "dog"}], "rows": [{"row": [41, 9]}, {"row": [3, 47]}]}
                  }}]}
                }}
                END
            args: ["{{$.inputs.parameters['depth']}}", "{{$.outputs.artifacts['notes'].path}}", "{{$.outputs.output_file}}"]
