package managedjob

import (
	"cmp"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// merge combines the params of the workflow, a group and a job, given in that order. All mounts end up in VolumeMount.
func merge(levels ...v1beta1.Params) v1beta1.Params {
	merged := v1beta1.Params{ImagePullPolicy: corev1.PullIfNotPresent, Labels: map[string]string{}, Annotations: map[string]string{}}
	for _, level := range levels {
		// A repeated variable stays, as the inner one may refer to the outer as $(NAME).
		merged.Env = append(merged.Env, level.Env...)
		merged.FromEnv = append(merged.FromEnv, level.FromEnv...)
		merged.Volumes = overlay(merged.Volumes, level.Volumes, func(v corev1.Volume) string { return v.Name })
		merged.VolumeMount = overlay(merged.VolumeMount, slices.Concat(level.VolumeMount, level.VolumeMounts),
			func(m corev1.VolumeMount) string { return path.Clean(m.MountPath) })
		merged.ImagePullSecrets = overlay(merged.ImagePullSecrets, level.ImagePullSecrets, secretName)
		merged.ServiceAccount = cmp.Or(level.ServiceAccount, merged.ServiceAccount)
		merged.ImagePullPolicy = cmp.Or(level.ImagePullPolicy, merged.ImagePullPolicy)
		if resources := level.Resources; len(resources.Requests)+len(resources.Limits)+len(resources.Claims) > 0 {
			merged.Resources = resources
		}
		maps.Copy(merged.Labels, level.Labels)
		maps.Copy(merged.Annotations, level.Annotations)
	}
	return merged
}

func secretName(secret corev1.LocalObjectReference) string { return secret.Name }

// overlay adds inner to outer, which it changes. An entry replaces an earlier one with the same key.
func overlay[T any](outer, inner []T, key func(T) string) []T {
	for _, entry := range inner {
		if i := slices.IndexFunc(outer, func(earlier T) bool { return key(earlier) == key(entry) }); i >= 0 {
			outer[i] = entry
		} else {
			outer = append(outer, entry)
		}
	}
	return outer
}
