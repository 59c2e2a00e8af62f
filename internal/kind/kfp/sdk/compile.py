# Compiles a pipeline with the image's own KFP SDK. It runs as: python3 -c THIS REQUEST RESULT_FILE
import base64, gzip, importlib, json, os, sys, tempfile

request = json.loads(base64.b64decode(sys.argv[1]))
# The SDK reads some of its settings when it is imported.
os.environ["KFP_PIPELINE_IMAGE"] = request["image"]
env = {variable["name"]: variable.get("value", "") for variable in request.get("env", [])}
os.environ.update(env)
sys.path[1:1] = filter(None, env.get("PYTHONPATH", "").split(":"))

try:
    from kfp import compiler
    import yaml
except ImportError as error:
    sys.exit("%s; install version 2 of the KFP SDK in the image" % error)

module_name, function_name = request["function"].rsplit(".", 1)
function = getattr(importlib.import_module(module_name), function_name)
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "pipeline.yaml")
    compiler.Compiler().compile(function, package_path=path)
    with open(path, encoding="utf-8") as file:
        spec = dict(zip(["pipelineSpec", "platformSpec"], yaml.safe_load_all(file)))
with open(sys.argv[2], "wb") as result:
    result.write(base64.b64encode(gzip.compress(json.dumps(spec, separators=(",", ":")).encode())))
