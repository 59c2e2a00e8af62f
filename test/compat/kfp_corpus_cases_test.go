package compat

// kfpCase is what a file in valid/ is given, and what it must do. A file with none must succeed as it is.
type kfpCase struct {
	params, flags []string
	setUp         func(*kfpFile)
	// imports is a URI on the internet, for which the file gets one on its volume.
	imports string
	// fails is the one task that fails, and the run with it.
	fails string
	// prints is by the path of the task, which must have run even if its text is empty.
	results, prints map[string]string
}

const kfpImported = "/kfp-artifacts/imported"

func kfpOutput(value string) map[string]string { return map[string]string{"Output": value} }

var kfpCases = map[string]kfpCase{
	// The outputs that running the commands as local processes gave.
	"conditional_producer_and_consumers":                  {results: kfpOutput("10")},
	"nested_with_parameters":                              {results: kfpOutput("[[4,6,8],[6,8,10],[8,10,12]]")},
	"local_execution/pipeline_with_collected_artifacts":   {results: kfpOutput("0,1,2")},
	"local_execution/local_execution_pipeline_with_oneof": {results: kfpOutput("selected:A")},
	"local_execution/local_execution_pipeline_with_retry": {params: []string{"counter_path=/kfp-artifacts/counter"}, results: kfpOutput("attempt=2")},

	// Those that fail by design.
	"failing/fail_v2":                    {fails: "fail"},
	"failing/pipeline_with_exit_handler": {fails: "exit-handler-1/fail-op", prints: map[string]string{"print-op": "Exit handler has worked!"}},
	"failing/pipeline_with_multiple_exit_handlers": {fails: "exit-handler-1/fail-op", prints: map[string]string{
		"print-op": "First exit handler has worked!", "print-op-3": "Second exit handler has worked!", "print-op-5": "Third exit handler has worked!",
	}},
	"pipeline_as_exit_task": {
		fails: "exit-handler-1/fail-op", prints: map[string]string{"conditional-notification/condition-1/print-op": "notify task failure."},
	},
	"pipeline_with_task_final_status":                  {fails: "exit-handler-1/fail-op", prints: map[string]string{"exit-op": "Pipeline status:  FAILED"}},
	"pipeline_with_task_using_ignore_upstream_failure": {fails: "fail-op", prints: map[string]string{"print-op": "default"}},
	"local_execution/local_execution_pipeline_with_ignore_upstream_failure": {
		params: []string{"marker_path=/kfp-artifacts/marker"}, fails: "fail-always", prints: map[string]string{"write-marker": ""},
	},

	// It wants two variables to be empty, but nothing in the file sets them, and Python reads an unset one as None.
	"create_pod_metadata_complex": {fails: "validate-no-pod-metadata", prints: map[string]string{
		"validate-no-pod-metadata": "ValueError: Pod annotation is None but is supposed to be None.",
	}},

	// Those with required inputs, or with outputs that follow from their source.
	"arguments_parameters":     {params: []string{"param2=world"}},
	"critical/add_numbers":     {params: []string{"a=2", "b=40"}, results: kfpOutput("42")},
	"env-var":                  {params: []string{"env_var=PYTHONPATH"}, results: kfpOutput(kfpSDKInImage)},
	"essential/concat_message": {params: []string{"message1=one, ", "message2=two"}, results: kfpOutput("one, two")},
	"essential/dict_input":     {params: []string{`struct={"a": [1, true]}`}, prints: map[string]string{"dict-input": "{'a': [1, True]}"}},
	"essential/lightweight_python_functions_pipeline": {params: []string{"message=hello"}},
	"essential/lightweight_python_functions_with_outputs": {
		params: []string{"first_message=one", "second_message=two", "first_number=1", "second_number=2"},
	},
	"identity":                                 {params: []string{`value="$(params.x)" $$ {{$}}`}, results: kfpOutput(`"$(params.x)" $$ {{$}}`)},
	"local_execution/pipeline_with_caching":    {results: kfpOutput("2")},
	"nested_return":                            {results: kfpOutput(`[{"A_a":"1","B_b":"2"},{"A_a":"10","B_b":"20"}]`)},
	"pipeline_with_parallelfor_parallelism":    {params: []string{`loop_parameter=["a","b"]`}},
	"pipeline_with_parallelfor_pipeline_param": {params: []string{`loop_parameter=["a","b"]`, "prefix=item"}},
	"preprocess": {
		params:  []string{"message=hello", `input_dict_parameter={"a": 1}`, `input_list_parameter=["x", "y"]`},
		results: map[string]string{"output_bool_parameter_path": "true", "output_dict_parameter_path": `{"a":1}`, "output_list_parameter_path": `["x","y"]`},
	},
	"sequential_v1":     {params: []string{"param1=first", "param2=second"}, prints: map[string]string{"echo": "first", "echo-2": "second"}},
	"take_nap_compiled": {params: []string{"naptime_secs=1"}, prints: map[string]string{"wake-up": "Did I snore?"}},
	"take_nap_pipeline_root_compiled": {
		params: []string{"naptime_secs=1"}, flags: []string{"--pipeline-root", "/kfp-artifacts"}, prints: map[string]string{"wake-up": "Did I snore?"},
	},

	// Those that take artifacts.
	"components_with_optional_artifacts": {imports: "gs://ml-pipeline-playground/shakespeare1.txt", prints: map[string]string{
		"inner-pipeline/python-artifact-printer": kfpImported, "inner-pipeline-2/python-artifact-printer": "No artifact provided!",
	}},
	"input_artifact": {params: []string{"data=/kfp-artifacts/a"}, prints: map[string]string{"input-artifact": "/kfp-artifacts/a"}},
	"component_with_metadata_fields": {
		setUp: (*kfpFile).provideDatasets, params: []string{"dataset_a=/kfp-artifacts/a", "dataset_b=/kfp-artifacts/b"}, results: kfpOutput("apples,beans"),
	},
	"pipeline_with_metadata_fields": {setUp: (*kfpFile).provideDatasets, params: []string{"string=pears,", "in_dataset=/kfp-artifacts/b"}},

	// Those that use Kubernetes' objects.
	"pipeline_with_volume":                           {setUp: (*kfpFile).letControllerDeleteClaims, prints: map[string]string{"consumer": "Hello world"}},
	"pipeline_with_volume_no_cache":                  {setUp: (*kfpFile).letControllerDeleteClaims, prints: map[string]string{"consumer": "Hello world"}},
	"pvc_mount":                                      {setUp: (*kfpFile).provideClaim, params: []string{"pvc_name=data"}, prints: map[string]string{"consumer": "hello"}},
	"critical/pipeline_with_workspace":               {results: kfpOutput("Hello from workspace!")},
	"critical/pipeline_with_importer_workspace":      {results: map[string]string{"train_result": "123", "dir_result": "part-000.txt,part-001.txt"}},
	"pipeline_with_secret_as_volume":                 {setUp: (*kfpFile).provideSecrets},
	"critical/pipeline_with_secret_as_env":           {setUp: (*kfpFile).provideSecrets},
	"parallel_and_nested/parallel_for_secret":        {setUp: (*kfpFile).provideSecrets},
	"parallel_and_nested/nested_parallel_for_secret": {setUp: (*kfpFile).provideSecrets},
}

// kfpOnlyCompiled lists the files in valid/ that do not run, by the reason.
var kfpOnlyCompiled = map[string][]string{
	"needs a GPU": {
		"gpu-scheduling/nvidia_gpu_scheduling_check", "local_execution/local_execution_pipeline_with_k8s_only_methods",
		"pipeline_with_string_machine_fields_pipeline_input", "pipeline_with_string_machine_fields_task_output",
	},
	"has no task to supply its status input": {"component_with_task_final_status_GH-12033"},
	"only sleeps or prints for minutes":      {"log_streaming_compiled", "long-running"},
	"needs remote data":                      {"critical/modelcar", "pipeline_with_importer"},
	"needs packages from pip": {
		"critical/notebook_component_simple", "critical/pipeline_with_artifact_upload_download", "critical/pipeline_with_submit_request",
		"essential/component_with_pip_index_urls", "essential/component_with_pip_install", "essential/component_with_pip_install_in_venv",
		"essential/iris_pipeline_compiled", "integration/ray_integration_compiled", "metrics_visualization_v2", "notebook_component_mixed",
		"pipeline_with_google_artifact_type", "pythonic_artifact_with_single_return", "upload_download_compiled", "xgboost_sample_pipeline",
	},
	"needs gsutil, jq, Vertex AI or a program that does not exist": {
		"container_io", "container_with_artifact_output", "container_with_concat_placeholder", "container_with_if_placeholder",
		"container_with_placeholder_in_fstring", "containerized_python_component", "critical/parameters_simple",
		"pipeline_with_condition_dynamic_task_output_custom_training_job", "pipeline_with_dynamic_task_output_custom_training_job",
		"pipeline_with_importer_and_gcpc_types", "pipeline_with_various_io_types", "sequential_v2", "two_step_pipeline",
	},
}

// kfpRefusals holds what follows the file's name in the refusal of each file in invalid/.
var kfpRefusals = map[string]string{
	"empty_file":   ": holds no Kubernetes object or compiled pipeline",
	"invalid_yaml": `:24: KFPPipeline echo, root.dag.tasks.echo.componentRef.name: no component is named "comp-echo"`,
	"no_name":      ":16: KFPPipeline unnamed, pipelineInfo.name: missing",
}
