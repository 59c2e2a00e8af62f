package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Send puts a request in a RunConfiguration's annotations, and returns its ID. It removes the requests that have ended.
func Send(ctx context.Context, env *command.Env, c *cluster.Client, config *v1alpha1.RunConfiguration, request v1alpha1.RunRequest) (id string, _ error) {
	const idLength = 8
	request.UID, request.Created, id = config.UID, metav1.NewTime(env.Now()), rand.String(idLength)
	text, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	changes := map[string]*string{id: new(string(text))}
	for _, earlier := range config.Status.Requests {
		if earlier.Ended() {
			changes[earlier.ID] = nil
		}
	}
	return id, PatchRequests(ctx, c, config, changes)
}

// PatchRequests sets requests by their IDs. Nil removes one.
func PatchRequests(ctx context.Context, c *cluster.Client, config *v1alpha1.RunConfiguration, changes map[string]*string) error {
	annotations := map[string]*string{}
	for id, text := range changes {
		annotations[weft.RequestAnnotationPrefix+id] = text
	}
	encoded, err := json.Marshal(annotations)
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": %s}}`, config.UID, encoded)
		_, err = c.Weft.WeftV1alpha1().RunConfigurations(config.Namespace).Patch(ctx, config.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// Follow shows each new status of a request to see, until that returns true. starting is set while its newest run may not exist yet.
func Follow(ctx context.Context, c *cluster.Client, name, id string, see func(request *v1alpha1.RequestStatus, starting bool) (done bool)) error {
	// This is longer than a change of leader takes.
	const patience = 90 * time.Second
	deadline := time.Now().Add(patience)
	return cluster.Poll(ctx, func() (bool, error) {
		config, err := c.ReadConfiguration(ctx, name)
		if err != nil {
			return false, err
		}
		_, stands := config.Annotations[weft.RequestAnnotationPrefix+id]
		switch request, starting := trigger.StatusOf(&config.Status, id), config.Status.Starting; {
		case request != nil:
			return see(request, starting != nil && starting.Request == id), nil
		case !stands:
			return false, fmt.Errorf("the request was removed from RunConfiguration %q", name)
		case time.Now().After(deadline):
			return false, fmt.Errorf("the request stands, but has not been taken in %s; see the condition Ready of RunConfiguration %q, and that Weft's controller is running", patience, name)
		default:
			return false, nil
		}
	})
}

// RequestRun is Create for a run that a RunConfiguration starts. If that must wait, so does RequestRun, but only if the options need the run.
func RequestRun(ctx context.Context, env *command.Env, c *cluster.Client, config *v1alpha1.RunConfiguration, request v1alpha1.RunRequest, options Options) error {
	id, err := Send(ctx, env, c, config, request)
	if err != nil {
		return err
	}
	var last v1alpha1.RequestStatus
	err = Follow(ctx, c, config.Name, id, func(request *v1alpha1.RequestStatus, starting bool) bool {
		if request.Waiting != "" && request.Waiting != last.Waiting {
			env.Warnf("RunConfiguration %s has the request, and waits: %s.", config.Name, request.Waiting)
		}
		last = *request
		return request.Done && !starting || request.Waiting != "" && !options.Wait && !options.ShowLog && !options.Output.IsSet()
	})
	switch {
	case err != nil || !last.Done:
		return err
	case last.Error != "":
		return fmt.Errorf("RunConfiguration %q did not start the run: %s", config.Name, last.Error)
	}
	run, err := c.Resource(v1beta1.SchemeGroupVersion.WithKind(children.CustomRun)).Get(ctx, last.Run, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return announce(ctx, env, c, run, options)
}
