package start

import (
	"errors"
	"fmt"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/cli/offline"
)

const workspaceSources = "claimName=, emptyDir=, config=, secret=, volumeClaimTemplateFile= or csiFile="

func setWorkspaces(run, definition *unstructured.Unstructured, flags []string) error {
	for _, flag := range flags {
		binding, err := parseWorkspace(flag)
		if err != nil {
			return fmt.Errorf("--workspace %q: %w", flag, err)
		}
		entry, err := runtime.DefaultUnstructuredConverter.ToUnstructured(binding)
		if err != nil {
			return err
		}
		if err := putEntry(run, "workspaces", entry); err != nil {
			return err
		}
	}
	names, declared := namedEntries(definition, "workspaces")
	_, bound := namedEntries(run, "workspaces")
	for _, name := range names {
		if optional, _ := declared[name]["optional"].(bool); !optional && bound[name] == nil {
			return fmt.Errorf("workspace %q is not optional; pass -w name=%s with one of %s", name, name, workspaceSources)
		}
	}
	return nil
}

// parseWorkspace reads tkn's form, such as name=data,claimName=data,subPath=in.
func parseWorkspace(flag string) (*tektonv1.WorkspaceBinding, error) {
	binding := &tektonv1.WorkspaceBinding{}
	var items []corev1.KeyToPath
	sources := 0
	for field := range strings.SplitSeq(flag, ",") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "name":
			binding.Name = value
		case "subPath":
			binding.SubPath = value
		case "item":
			itemKey, path, ok := strings.Cut(value, "=")
			if !ok {
				return nil, errors.New("write an item as item=KEY=PATH")
			}
			items = append(items, corev1.KeyToPath{Key: itemKey, Path: path})
		default:
			sources++
			if err := setSource(binding, key, value); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case binding.Name == "":
		return nil, errors.New("add name=NAME")
	case sources != 1:
		return nil, errors.New("give exactly one of " + workspaceSources)
	case binding.ConfigMap != nil:
		binding.ConfigMap.Items = items
	case binding.Secret != nil:
		binding.Secret.Items = items
	case len(items) > 0:
		return nil, errors.New("item= goes with config= or secret=")
	}
	return binding, nil
}

func setSource(binding *tektonv1.WorkspaceBinding, key, value string) (err error) {
	switch key {
	case "claimName":
		binding.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: value}
	case "emptyDir":
		binding.EmptyDir = &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMedium(strings.Trim(value, `"`))}
	case "config":
		binding.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: value}}
	case "secret":
		binding.Secret = &corev1.SecretVolumeSource{SecretName: value}
	case "volumeClaimTemplateFile":
		binding.VolumeClaimTemplate, err = readYAML[corev1.PersistentVolumeClaim](value)
	case "csiFile":
		binding.CSI, err = readYAML[corev1.CSIVolumeSource](value)
	default:
		err = fmt.Errorf("%q is unknown; use name=, subPath=, item=, %s", key, workspaceSources)
	}
	return err
}

func readYAML[T any](file string) (*T, error) {
	data, err := offline.ReadValue(file)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, yaml.UnmarshalStrict(data, value)
}
