package compile

import (
	"cmp"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"

	"weft.dev/weft/internal/core/plan"
)

// KindImage is the kind of plan.Question that a Definition answers with an ImageConfig as its spec.
const KindImage = "image"

// ImageConfig is what a plan needs of an image's configuration.
type ImageConfig struct {
	Entrypoint []string `json:"entrypoint"`
}

// Image is an image, and the credentials that its pod would pull it with. No field holds a space.
type Image struct {
	Reference      string
	ServiceAccount string
	PullSecrets    []string
}

// PodImage is an image as a pod with this service account and these templates, which may be nil, would pull it.
func PodImage(reference, serviceAccount string, templates ...*pod.Template) Image {
	image := Image{Reference: reference, ServiceAccount: serviceAccount}
	for _, template := range templates {
		for _, secret := range cmp.Or(template, &pod.Template{}).ImagePullSecrets {
			image.PullSecrets = append(image.PullSecrets, secret.Name)
		}
	}
	return image
}

const accountWord, secretWord = "serviceAccount=", "secret="

// Question asks for the image's configuration.
func (i Image) Question() plan.Question {
	words := []string{i.Reference}
	if i.ServiceAccount != "" {
		words = append(words, accountWord+i.ServiceAccount)
	}
	for _, secret := range i.PullSecrets {
		words = append(words, secretWord+secret)
	}
	return plan.Question{Kind: KindImage, Name: strings.Join(words, " ")}
}

// ImageOf is the reverse of Image.Question.
func ImageOf(question plan.Question) Image {
	words := strings.Split(question.Name, " ")
	image := Image{Reference: words[0]}
	for _, word := range words[1:] {
		if secret, ok := strings.CutPrefix(word, secretWord); ok {
			image.PullSecrets = append(image.PullSecrets, secret)
		} else {
			image.ServiceAccount = strings.TrimPrefix(word, accountWord)
		}
	}
	return image
}
