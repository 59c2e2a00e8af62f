package cli_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPodsThatCannotBeScheduled(t *testing.T) {
	const cause = `waits for its pod to start: (Unschedulable: )?0/\d+ nodes are available`
	s := newShell(t)
	run := s.startFile("pending.yaml")
	s.until("describe "+run, `^train +Running .* 0/120 done, 120 pending$`)
	s.until("describe "+run, `^└─ inside +Waiting .*`+cause)
	s.until("describe "+run, `^└─ score +Waiting .*`+cause)
	s.until("why "+run+" train[119]", `\Atrain\[119\] `+cause)
	s.run("why "+run, `^  because train\[1\] `+cause)
	s.run("why "+run+" piped", `^  because piped/inside `+cause)
}

func TestChildrenThatCannotBeCreated(t *testing.T) {
	s := newShell(t)
	s.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {count/taskruns.tekton.dev: "0"}}}`)
	s.Eventually("the quota to be in force", func() (bool, error) {
		quota, err := s.Kube.CoreV1().ResourceQuotas(s.Name).Get(t.Context(), "none", metav1.GetOptions{})
		_, counted := quota.Status.Used[corev1.ResourceName("count/taskruns.tekton.dev")]
		return counted, err
	})
	run := s.startFile("pending.yaml")
	s.until("describe "+run, `^train +Running .* 0/120 done, 120 pending$`)
	s.until("why "+run, `^  because train\[\d+\] waits for .*exceeded quota`)
	s.until("why "+run+" nested", `^  because nested/score waits for .*exceeded quota`)
}
