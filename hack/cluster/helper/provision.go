package main

import (
	"log"
	"os"
	"path/filepath"
	"time"
)

const (
	provisionerName = "test.weft.dev/directory"
	// Kubernetes sets this on a claim that no existing volume satisfies.
	provisionerAnnotation = "volume.kubernetes.io/storage-provisioner"
	// This tells Kubernetes to leave the deletion of a volume to its provisioner.
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
)

// storage has the fields of a PersistentVolumeClaim or a PersistentVolume that the provisioner reads.
type storage struct {
	Metadata struct {
		Name, Namespace, UID string
		Annotations          map[string]string
	}
	Spec struct {
		AccessModes                   []string
		Resources                     struct{ Requests map[string]string }
		StorageClassName, VolumeName  string
		PersistentVolumeReclaimPolicy string
	}
	Status struct{ Phase string }
}

// A provisioner gives each claim a fresh directory under dir, and removes it after the claim has gone.
type provisioner struct {
	api *client
	dir string
}

func (p provisioner) run() error {
	if err := os.MkdirAll(p.dir, 0o750); err != nil {
		return err
	}
	go p.follow("persistentvolumeclaims", p.provision)
	go p.follow("persistentvolumes", p.reclaim)
	select {}
}

// follow starts again after any failure. A new watch repeats every object, which retries the one that failed.
func (p provisioner) follow(resource string, handle func(storage) error) {
	for {
		log.Print(watch(p.api, resource, handle))
		time.Sleep(time.Second)
	}
}

func (p provisioner) provision(claim storage) error {
	if claim.Spec.VolumeName != "" || claim.Metadata.Annotations[provisionerAnnotation] != provisionerName {
		return nil
	}
	name := "pvc-" + claim.Metadata.UID
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(path, 0o750); err != nil {
		return err
	}
	if err := os.Chmod(path, 0o777); err != nil { // pods run as any user, and hostPath ignores fsGroup
		return err
	}
	return p.api.create("persistentvolumes", volumeFor(claim, name, path))
}

func volumeFor(claim storage, name, path string) any {
	type object = map[string]any
	return object{
		"metadata": object{"name": name, "annotations": object{provisionedByAnnotation: provisionerName}},
		"spec": object{
			"accessModes":                   claim.Spec.AccessModes,
			"capacity":                      object{"storage": claim.Spec.Resources.Requests["storage"]},
			"claimRef":                      object{"namespace": claim.Metadata.Namespace, "name": claim.Metadata.Name, "uid": claim.Metadata.UID},
			"hostPath":                      object{"path": path, "type": "Directory"},
			"persistentVolumeReclaimPolicy": "Delete",
			"storageClassName":              claim.Spec.StorageClassName,
		},
	}
}

func (p provisioner) reclaim(volume storage) error {
	ours := volume.Metadata.Annotations[provisionedByAnnotation] == provisionerName
	if !ours || volume.Status.Phase != "Released" || volume.Spec.PersistentVolumeReclaimPolicy != "Delete" {
		return nil
	}
	if err := os.RemoveAll(filepath.Join(p.dir, volume.Metadata.Name)); err != nil {
		return err
	}
	return p.api.remove("persistentvolumes", volume.Metadata.Name)
}
