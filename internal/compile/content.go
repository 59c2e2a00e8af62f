package compile

import (
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// The kinds of plan.Question that a Digest answers.
const (
	KindConfigMapDigest = "ConfigMap digest"
	KindImageDigest     = "image digest"
)

// Digest stands for the content behind a name. It is empty where there is none.
type Digest struct {
	Digest string `json:"digest,omitempty"`
	// Unreadable is set where there may be some, as behind a registry that does not answer.
	Unreadable bool `json:"unreadable,omitempty"`
}

// ConfigMapKeys is what a pod reads of a ConfigMap. With no Keys, that is all of it. No field holds a space.
type ConfigMapKeys struct {
	Name string
	Keys []string
}

// Question asks for its Digest.
func (c ConfigMapKeys) Question(after string) plan.Question {
	return plan.Question{Kind: KindConfigMapDigest, Name: strings.Join(append([]string{c.Name}, c.Keys...), " "), After: after}
}

// ConfigMapKeysOf is the reverse of ConfigMapKeys.Question.
func ConfigMapKeysOf(question plan.Question) ConfigMapKeys {
	words := strings.Split(question.Name, " ")
	return ConfigMapKeys{Name: words[0], Keys: words[1:]}
}

// DigestQuestion asks for the image's Digest.
func (i Image) DigestQuestion(after string) plan.Question {
	return plan.Question{Kind: KindImageDigest, Name: i.Question().Name, After: after}
}
