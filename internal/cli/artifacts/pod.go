package artifacts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/helper"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/run/podwrites"
)

const (
	container = "agent"
	// prunePod is one name for every prune, so that only one runs at a time.
	prunePod = "weft-artifacts-prune"
	// podLifetime ends a pod whose CLI was killed.
	podLifetime = 12 * time.Hour
)

type podOptions struct{ serviceAccount, image string }

func addPodFlags(cmd *cobra.Command) *podOptions {
	var options podOptions
	cmd.Flags().StringVarP(&options.serviceAccount, "serviceaccount", "s", "", "the helper pod's ServiceAccount, where that gives access to the store")
	cmd.Flags().StringVar(&options.image, "image", "", "the helper pod's image (default: the setting kfp-transfer-image)")
	return &options
}

// helperPod is a pod that has yet to be created, and the one request that it will serve.
type helperPod struct {
	env     *command.Env
	client  *cluster.Client
	pod     *corev1.Pod
	request helper.Request
}

func newHelperPod(ctx context.Context, env *command.Env, reader *runtree.Reader, options podOptions, request helper.Request) (*helperPod, error) {
	claim, err := claimOf(request)
	if err != nil {
		return nil, err
	}
	settings, err := agentSettings(ctx, env, reader)
	if settings.TransferImage = cmp.Or(options.image, settings.TransferImage); err == nil && settings.TransferImage == "" {
		err = errors.New("neither Weft's settings nor a run can be read to learn the agent's image; pass --image, with the value of kfp-transfer-image")
	}
	if err != nil {
		return nil, err
	}
	request.Namespace, request.Limits = reader.Namespace, archive.Limits{Bytes: int64(settings.MaxArtifactBytes), Files: settings.MaxArtifactFiles}

	access := agentstep.AccessTo(settings, claim, true)
	scratch, scratchMount := agentstep.Scratch("scratch", data.PrivateDir)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "weft-artifacts-"}, Spec: corev1.PodSpec{
		ServiceAccountName: options.serviceAccount, RestartPolicy: corev1.RestartPolicyNever, ActiveDeadlineSeconds: new(int64(podLifetime.Seconds())),
		Volumes: append(access.Volumes, scratch),
		Containers: []corev1.Container{{
			Name: container, Image: access.Image, Command: []string{access.Program, helper.CommandIdle},
			SecurityContext: agentstep.Restricted(nil, true), VolumeMounts: append(access.Mounts, scratchMount),
		}},
	}}
	if request.Prune != nil {
		pod.ObjectMeta = metav1.ObjectMeta{Name: prunePod}
	}
	if request.Put == nil || request.Put.URL == "" {
		pod.Labels = map[string]string{podwrites.StoreOnlyLabel: ""}
	}
	if claim != "" && request.Get == nil {
		pod.Spec.SecurityContext = agentstep.WithFSGroup(nil, settings)
	}
	if claim != "" {
		err = placeBeside(ctx, reader.Client, &pod.Spec, claim)
	}
	return &helperPod{env: env, client: reader.Client, pod: pod, request: request}, err
}

// claimOf checks where a request goes, and names the PersistentVolumeClaim that it needs, if any.
func claimOf(request helper.Request) (string, error) {
	url := cmp.Or(request.Get, request.Put, &helper.Location{}).URL
	if url != "" && !protocol.IsRemote(url) && !artifactstore.IsClaimURL(url) {
		return "", fmt.Errorf("%s is not in a bucket or on a claim; those start with s3://, gs:// or claim://", url)
	}
	parsed, err := artifactstore.ParseURL(cmp.Or(url, request.Store))
	if err != nil || !parsed.OnClaim() {
		return "", err
	}
	return parsed.Host, nil
}

// agentSettings returns the controller's settings or, for a user who may not read them, those of the newest run.
func agentSettings(ctx context.Context, env *command.Env, reader *runtree.Reader) (config.Settings, error) {
	if settings, err := env.ReadSettings(ctx, reader.Client); settings != nil || err != nil {
		return *cmp.Or(settings, &config.Settings{}), err
	}
	runs, err := reader.TopLevelRuns(ctx)
	const mostTried = 5
	for _, run := range runs[:min(len(runs), mostTried)] {
		if replayed, err := reader.Replay(ctx, run); err == nil && replayed.Source != nil && replayed.Source.Compiler == compile.Version {
			return replayed.Source.Settings, nil
		}
	}
	return config.Defaults(), err
}

// placeBeside puts a pod on the node of any other that mounts a ReadWriteOnce claim, since no second node could.
func placeBeside(ctx context.Context, c *cluster.Client, spec *corev1.PodSpec, name string) error {
	claim, err := c.Core.PersistentVolumeClaims(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	if cluster.IsAbsent(err) {
		return fmt.Errorf("there is no PersistentVolumeClaim %q in namespace %q", name, c.Namespace)
	}
	if err != nil || slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		return err
	}
	pods, err := c.Core.Pods(c.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!="})
	if err != nil {
		return err
	}
	isTheClaim := func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == name
	}
	for _, other := range pods.Items {
		if slices.ContainsFunc(other.Spec.Volumes, isTheClaim) {
			spec.NodeName, spec.Tolerations = other.Spec.NodeName, other.Spec.Tolerations
			break
		}
	}
	return nil
}
