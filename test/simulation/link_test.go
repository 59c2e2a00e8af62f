package simulation

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/core/plan"
	runchild "weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

// offer ends a pod's work, and leaves its last step waiting for the controller.
func (x *taskRun) offer(pod *corev1.Pod) {
	x.offering = true
	setSteps(pod, corev1.PodRunning, terminated(0, "Completed"), corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	pod.Status.ContainerStatuses[1].Name = runchild.StepPrefix + data.OutputsStep
}

// podsClient is pods/exec and pods/log. Its calls outlive a crash of the replica, as one on the wire does.
type podsClient struct{ *replica }

func (c podsClient) Dial(_ context.Context, dial podio.Dial) <-chan podio.Answer {
	w, answer := c.world, make(chan podio.Answer, 1)
	if c.dead {
		return answer
	}
	w.after(w.lag("dial", 3000), func() {
		// The link breaks before the agent has read the request, or after.
		const before, after = 1, 2
		breaks, reply := 0, link.Reply{}
		if len(w.Faults) > 0 {
			breaks = w.roll("link", 8)
		}
		if pod, _ := w.pods.objects[dial.Container.Pod].(*corev1.Pod); isLive(pod) && breaks != before {
			reply = w.taskRunOf(pod.OwnerReferences[0].UID).serve(dial.Request)
		}
		if breaks == before || breaks == after {
			w.tally[brokenLink]++
			answer <- podio.Answer{Err: errUnanswered}
		} else {
			answer <- podio.Answer{Reply: reply}
		}
	})
	return answer
}

// serve is the agent's side of a dial.
func (x *taskRun) serve(request link.Request) link.Reply {
	w, c, digest := x.world, x.child, "digest of "+x.child.out
	switch {
	case !x.offering:
		return link.Reply{}
	case request.Stored != digest:
		w.tracef("  pod %s sends its results", x.podName)
		return link.Reply{Digest: digest, Results: map[string]plan.Value{"out": plan.Text(c.out)}}
	case c.received == nil && !c.closed:
		w.violate(handOver, "%s was released before the journal had its results", c.name)
	}
	w.tracef("  pod %s is released", x.podName)
	w.tally[released]++
	x.editPod(func(pod *corev1.Pod) { exit(pod, 0, "Completed") })
	return link.Reply{}
}

func (c podsClient) ReadLogs(_ context.Context, _ string, containers []runchild.Container) <-chan []string {
	w, answer := c.world, make(chan []string, 1)
	w.after(w.lag("logs", 3000), func() {
		texts := make([]string, len(containers))
		for i, container := range containers {
			if w.pods.objects[container.Pod] != nil {
				texts[i] = "the log of " + container.Pod
			}
		}
		answer <- texts
	})
	return answer
}
