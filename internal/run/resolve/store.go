package resolve

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/compile/agentstep"
)

func readDefaultStore(ctx context.Context, call Call, name string) (string, error) {
	var found corev1.ConfigMap
	if err := call.ReadIfPresent(ctx, "configmaps", call.Run.Namespace, name, &found); err != nil || found.Name == "" {
		return "", err
	}
	url := strings.TrimSpace(found.Data[agentstep.DefaultStoreKey])
	if url == "" {
		return "", apierrors.NewBadRequest(fmt.Sprintf("it has no key %q; set that to a URL such as s3://BUCKET, or delete the ConfigMap", agentstep.DefaultStoreKey))
	}
	return url, nil
}

// assumeArchives is for a dry run, which starts no pod. A runner answers this look-up itself, through package archivecheck.
func assumeArchives(context.Context, Call, agentstep.Archives) (agentstep.ArchivesAnswer, error) {
	return agentstep.ArchivesAnswer{}, nil
}
