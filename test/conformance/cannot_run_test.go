package conformance

const (
	needsInternet = "needs the internet"
	needsLabel    = "selects nodes by a label that no node has"
	needsWindows  = "needs a Windows node"
	needsAlpha    = "needs Tekton's enable-api-fields: alpha"
)

// cannotRun holds the examples that do not pass natively on the test cluster.
var cannotRun = map[string]string{
	"alpha/consume-artifacts-from-task.yaml":                                "needs Tekton's enable-artifacts",
	"alpha/param-enum.yaml":                                                 "needs Tekton's enable-param-enum",
	"alpha/pipelinerun-large-results.yaml":                                  "needs Tekton's results-from: sidecar-logs",
	"alpha/pipelinerun-with-cel-when-expressions.yaml":                      "needs Tekton's enable-cel-in-whenexpression",
	"alpha/pipelines-in-pipelines-ref-complex.yaml":                         needsAlpha,
	"alpha/pipelines-in-pipelines-ref.yaml":                                 needsAlpha,
	"alpha/pipelines-in-pipelines.yaml":                                     needsAlpha,
	"beta/git-resolver.yaml":                                                needsInternet,
	"beta/http-resolver-credentials.yaml":                                   needsInternet,
	"beta/http-resolver.yaml":                                               needsInternet,
	"beta/pipelinerun-with-matrix-and-taskrunspecs-param-substitution.yaml": needsLabel,
	"no-ci/cluster-resolver.yaml":                                           "names a Pipeline that it does not define",
	"no-ci/compressed-results-pipeline.yaml":                                "Tekton's webhook refuses its Task",
	"no-ci/csi-workspace.yaml":                                              "needs Vault and the Secrets Store CSI driver",
	"no-ci/git-resolver-custom-apiurl.yaml":                                 needsInternet,
	"no-ci/git-resolver-custom-secret.yaml":                                 needsInternet,
	"no-ci/git-resolver.yaml":                                               needsInternet,
	"no-ci/hub-resolver.yaml":                                               needsInternet,
	"no-ci/pipelinerun-taskrunspecs.yaml":                                   needsLabel,
	"no-ci/windows-node-affinity.yaml":                                      needsWindows,
	"no-ci/windows-node-selectors.yaml":                                     needsWindows,
	"optional-workspaces.yaml":                                              "needs a Node.js image",
	"pipelinerun-with-final-tasks.yaml":                                     needsInternet,
	"pipelinerun.yaml":                                                      needsInternet,
}
