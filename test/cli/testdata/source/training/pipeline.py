import os

EPOCHS = os.environ["EPOCHS"]
if EPOCHS == "raise":
    raise ValueError("no epochs")

# The notes make the metadata too large for a Tekton result.
PUSH = """
import json, sys
epochs, pushed, model, output = sys.argv[1:]
open(model, "w").write("weights")
metadata = {"pushed": int(pushed), "notes": "x" * 5000}
json.dump({"parameterValues": {"epochs": epochs}, "artifacts": {"pushed_model": {"artifacts": [{"metadata": metadata}]}}}, open(output, "w"))
"""


def train():
    text = {"parameterType": "STRING"}
    inputs = {"parameters": {"epochs": dict(text, defaultValue=EPOCHS), "pushed": dict(text, defaultValue="1")}}
    return {
        "schemaVersion": "2.1.0",
        "pipelineInfo": {"name": "train"},
        "root": {
            "inputDefinitions": inputs,
            "outputDefinitions": {"parameters": {"epochs": text}},
            "dag": {
                "tasks": {"push": {
                    "taskInfo": {"name": "Pusher"},
                    "componentRef": {"name": "push"},
                    "inputs": {"parameters": {name: {"componentInputParameter": name} for name in inputs["parameters"]}},
                }},
                "outputs": {"parameters": {"epochs": {"valueFromParameter": {"producerSubtask": "push", "outputParameterKey": "epochs"}}}},
            },
        },
        "components": {"push": {
            "executorLabel": "push",
            "inputDefinitions": inputs,
            "outputDefinitions": {"parameters": {"epochs": text}, "artifacts": {"pushed_model": {"artifactType": {"schemaTitle": "system.Model"}}}},
        }},
        "deploymentSpec": {"executors": {"push": {"container": {
            "image": os.environ["KFP_PIPELINE_IMAGE"],
            "command": ["python3", "-c", PUSH],
            "args": [
                "{{$.inputs.parameters['epochs']}}",
                "{{$.inputs.parameters['pushed']}}",
                "{{$.outputs.artifacts['pushed_model'].path}}",
                "{{$.outputs.output_file}}",
            ],
        }}}},
    }
