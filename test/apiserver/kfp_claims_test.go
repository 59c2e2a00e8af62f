package apiserver

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"
)

// claimPipeline has the tasks that are put in its DAG.
const claimPipeline = `
platformSpec: {platforms: {kubernetes: {pipelineConfig: {resourceTtlOnCompletion: 86400, resourceTtlOnSuccess: 1}}}}
pipelineSpec:
  pipelineInfo: {name: claims}
  schemaVersion: 2.1.0
  components:
    create:
      executorLabel: create
      inputDefinitions:
        parameters:
          pvc_name: {parameterType: STRING, isOptional: true}
          size: {parameterType: STRING, defaultValue: 5Mi}
          access_modes: {parameterType: LIST, defaultValue: [ReadWriteOnce]}
      outputDefinitions: {parameters: {name: {parameterType: STRING}}}
    delete: {executorLabel: delete, inputDefinitions: {parameters: {pvc_name: {parameterType: STRING}}}}
    work: {executorLabel: work}
  deploymentSpec:
    executors:
      create: {container: {image: argostub/createpvc}}
      delete: {container: {image: argostub/deletepvc}}
      work: {container: {image: busybox}}
  root: {dag: {tasks: {%s}}}
`

const (
	createAnyClaim = `create: {componentRef: {name: create}}`
	deleteItsClaim = `delete: {componentRef: {name: delete}, inputs: {parameters: {pvc_name: {taskOutputParameter: {producerTask: create, outputParameterKey: name}}}}}`
	createData     = `create: {componentRef: {name: create}, inputs: {parameters: {pvc_name: {runtimeValue: {constant: data}}}}}`
	deleteData     = `delete: {componentRef: {name: delete}, inputs: {parameters: {pvc_name: {runtimeValue: {constant: data}}}}}`
)

func (w *world) submitClaimTasks(tasks ...string) {
	w.Helper()
	w.settings["kfp-manage-claims"] = "true"
	w.submit(fmt.Sprintf(claimPipeline, strings.Join(tasks, ", ")), func(run *v1beta1.CustomRun) { run.Spec.CustomSpec.Kind = "KFPPipeline" })
}

// allowDeletingClaims grants the optional role in this namespace alone.
func (w *world) allowDeletingClaims() {
	w.Helper()
	file, err := os.ReadFile("../../config-optional/delete-claims.yaml")
	w.must(err)
	roleText, bindingText, _ := strings.Cut(string(file), "\n---\n")
	var role rbacv1.Role
	var binding rbacv1.RoleBinding
	w.must(yaml.Unmarshal([]byte(roleText), &role))
	w.must(yaml.Unmarshal([]byte(bindingText), &binding))
	role.Kind, binding.Kind, binding.RoleRef.Kind = "Role", "RoleBinding", "Role"
	_, err = w.kube.RbacV1().Roles(w.namespace).Create(w.Context(), &role, metav1.CreateOptions{})
	w.must(err)
	_, err = w.kube.RbacV1().RoleBindings(w.namespace).Create(w.Context(), &binding, metav1.CreateOptions{})
	w.must(err)
	w.eventually("the role to apply", func() bool {
		review, err := kubernetes.NewForConfigOrDie(controllerConfig).AuthorizationV1().SelfSubjectAccessReviews().Create(w.Context(),
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: w.namespace, Verb: "deletepvc", Resource: "persistentvolumeclaims"},
			}}, metav1.CreateOptions{})
		w.must(err)
		return review.Status.Allowed
	})
}

// wantClaims counts those that are not being deleted, since no controller here takes their finalizer away.
func (w *world) wantClaims(want int) {
	w.Helper()
	list, err := w.kube.CoreV1().PersistentVolumeClaims(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	var left []corev1.PersistentVolumeClaim
	for _, claim := range list.Items {
		if claim.DeletionTimestamp == nil {
			left = append(left, claim)
		}
	}
	if len(left) != want {
		w.Errorf("%d claims are left; want %d", len(left), want)
	}
}

func TestAClaimChangeSurvivesACrashBeforeItsAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		action string
		tasks  []string
		left   int
	}{
		"createpvc": {"POST persistentvolumeclaims", []string{createAnyClaim}, 1},
		"deletepvc": {"DELETE persistentvolumeclaims", []string{createAnyClaim, deleteItsClaim}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.allowDeletingClaims()
			w.submitClaimTasks(c.tasks...)
			var acted atomic.Bool
			controller := w.startWith(replicaOptions{fault: func(request call, send func() int) error {
				if request.action != c.action {
					return nil
				}
				send()
				acted.Store(true)
				return errConnectionLost
			}})
			w.eventually("the change", acted.Load)
			controller.crash()
			w.start()
			w.awaitEnd("Succeeded", "")
			w.wantClaims(c.left)
		})
	}
}

func TestDeletePVCNeedsItsRole(t *testing.T) {
	w := newWorld(t)
	w.submitClaimTasks(createAnyClaim, deleteItsClaim)
	w.start()
	w.awaitEnd("Failed", "config-optional/delete-claims.yaml")
	w.wantClaims(1)
}

func TestClaimTasksLeaveOtherClaimsAlone(t *testing.T) {
	const later = `{weft.dev/created-for: another-run}`
	for want, c := range map[string]struct{ task, annotations string }{
		"was not made from these inputs":   {createData, "{}"},
		"was not made by a task":           {deleteData, "{}"},
		"another run after this one began": {`work: {componentRef: {name: work}}, ` + strings.Replace(deleteData, "{", "{dependentTasks: [work], ", 1), later},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.allowDeletingClaims()
			w.submitClaimTasks(c.task)
			if c.annotations == later {
				w.start()
				w.awaitChild("work")
				// Creation times are in whole seconds.
				time.Sleep(time.Second)
			}
			w.create(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: ` + c.annotations + `}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Mi}}}`)
			if c.annotations == later {
				w.finish("work", successWith(""))
			} else {
				w.start()
			}
			w.awaitEnd("Failed", want)
			w.wantClaims(1)
		})
	}
}

func TestTheTTLOnSuccessReplacesThatOnCompletion(t *testing.T) {
	w := newWorld(t)
	w.submitClaimTasks(`work: {componentRef: {name: work}}`)
	w.start()
	w.awaitChild("work")
	w.finish("work", successWith(""))
	w.awaitEnd("Succeeded", "")
	w.eventually("the TaskRun to expire", func() bool { return len(w.children()) == 0 })
}
