package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// An edit replaces the one word with the other. Every definition has the first, as a Task's name or an argument.
const originalWord, editedWord = `"work"`, `"edited"`

// meddling is something done to one run. It chooses under the history's lock, and gives nil if the run does not suit.
type meddling struct {
	name   string
	choose func(*trial, *run, *object) (act func() error)
}

var meddlings = []meddling{
	{"running child deleted", (*trial).deleteRunningChild},
	{"definition edited", func(tr *trial, r *run, top *object) func() error { return changeDefinition(r, top, tr.edit) }},
	{"definition deleted", func(tr *trial, r *run, top *object) func() error { return changeDefinition(r, top, tr.delete) }},
}

// meddle goes on beside the other faults, and does each thing to a run at most once.
func (tr *trial) meddle(until context.Context) error {
	for sleep(until, 250*time.Millisecond+rand.N(time.Second)) {
		if act := tr.chooseVictim(meddlings[rand.N(len(meddlings))]); act != nil {
			if err := act(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (tr *trial) chooseVictim(m meddling) func() error {
	tr.history.Lock()
	defer tr.history.Unlock()
	for _, i := range rand.Perm(len(tr.runs)) {
		r := tr.runs[i]
		top := tr.history.tops[r.name]
		if top == nil || top.finished != 0 || r.removed || slices.Contains(r.suffered, m.name) {
			continue
		}
		if act := m.choose(tr, r, top); act != nil {
			r.suffered = append(r.suffered, m.name)
			tr.done[m.name]++
			return act
		}
	}
	return nil
}

func (tr *trial) deleteRunningChild(r *run, top *object) func() error {
	children := top.all(func(o *object) bool { return o.isChild() && o.deleted == 0 && o.finished == 0 })
	if !r.spareRetries || len(children) == 0 {
		return nil
	}
	return tr.deletion(children[rand.N(len(children))])
}

// deletion marks a child, under the history's lock, and gives what deletes it.
func (tr *trial) deletion(child *object) func() error {
	child.targeted = true
	var victim unstructured.Unstructured
	victim.SetGroupVersionKind(child.GroupVersionKind())
	victim.SetName(child.name)
	return func() error { return tr.delete(child.namespace, &victim) }
}

// changeDefinition waits for the first child, which shows that the run has read its definition.
func changeDefinition(r *run, top *object, change func(namespace string, definition *unstructured.Unstructured) error) func() error {
	definition := r.definition
	if definition == nil || len(top.all((*object).isChild)) == 0 {
		return nil
	}
	r.definition = nil
	return func() error { return change(r.namespace, definition) }
}

func (tr *trial) edit(namespace string, definition *unstructured.Unstructured) error {
	patch, err := json.Marshal(map[string]any{"spec": definition.Object["spec"]})
	if err != nil {
		return err
	}
	if !bytes.Contains(patch, []byte(originalWord)) {
		return fmt.Errorf("%s has no %s to edit", definition.GetName(), originalWord)
	}
	patch = bytes.ReplaceAll(patch, []byte(originalWord), []byte(editedWord))
	return persist(tr.ctx, "editing "+definition.GetName(), func() error {
		_, err := tr.clientFor(namespace, definition).Patch(tr.ctx, definition.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}
