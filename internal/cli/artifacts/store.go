package artifacts

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/compile/agentstep"
)

func addStoreFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("store", "", "the artifact store, as a Graph's artifactStore names it (default: the namespace's)")
}

func storeOrDefault(ctx context.Context, c *cluster.Client, store string) (string, error) {
	if store != "" {
		return store, nil
	}
	configMap, err := c.Core.ConfigMaps(c.Namespace).Get(ctx, agentstep.DefaultStoreConfigMap, metav1.GetOptions{})
	if err == nil {
		store = strings.TrimSpace(configMap.Data[agentstep.DefaultStoreKey])
	}
	if store == "" && (err == nil || cluster.IsAbsent(err)) {
		err = fmt.Errorf("namespace %q has no default artifact store; pass --store, or set the key %q of ConfigMap %s",
			c.Namespace, agentstep.DefaultStoreKey, agentstep.DefaultStoreConfigMap)
	}
	return store, err
}
