package plan

// Need is something that must be in place before a child is created. It is one of the types in this file.
type Need interface{ need() }

// SharedObject is a PersistentVolumeClaim or a ConfigMap that the run's children share. It is created unless it exists.
type SharedObject struct{ Object }

// RunFinalizer is a finalizer on the run, for a child that the run cannot own because it is in another namespace.
type RunFinalizer struct{}

// RunMetadata is added to the run's own labels and annotations.
type RunMetadata struct{ Labels, Annotations map[string]string }

// PreviousLabels are added to the child of the node's previous attempt, if there was one.
type PreviousLabels map[string]string

func (SharedObject) need()   {}
func (RunFinalizer) need()   {}
func (RunMetadata) need()    {}
func (PreviousLabels) need() {}
