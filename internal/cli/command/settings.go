package command

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kube"
)

// SystemNamespace is where the release's manifests install the controller.
const SystemNamespace = "weft-system"

// ReadSettings returns the settings that the controller would give a new run. It returns nil if they cannot be known:
// the user may not read the ConfigMap, Weft is installed in another namespace, or the ConfigMap is invalid.
func (env *Env) ReadSettings(ctx context.Context, c *cluster.Client) (*config.Settings, error) {
	configMap, err := c.Core.ConfigMaps(SystemNamespace).Get(ctx, config.MapName, metav1.GetOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s/%s: %w", SystemNamespace, config.MapName, err)
	}
	settings, err := config.Parse(configMap.Data, all.Kinds.Settings...)
	if err != nil {
		env.Warnf("Going by an earlier run's settings: %v.", err)
		return nil, nil
	}
	isOpenShift, err := kube.IsOpenShift(ctx, c.Core.RESTClient())
	if isOpenShift {
		settings = settings.ForOpenShift()
	}
	return &settings, err
}
