package compile

import (
	"cmp"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
)

// ImageAnswer is what ImageLookup returns.
type ImageAnswer struct {
	Config ImageConfig `json:"spec"`
}

// ImageConfig is what a plan needs of an image's configuration.
type ImageConfig struct {
	Entrypoint []string `json:"entrypoint"`
}

// Image is an image, and the credentials that its pod would pull it with. No field contains a space.
type Image struct {
	Reference      string
	ServiceAccount string
	PullSecrets    []string
}

// PodImage returns an image with the credentials of a pod that has this ServiceAccount and these templates, which may be nil.
func PodImage(reference, serviceAccount string, templates ...*pod.Template) Image {
	image := Image{Reference: reference, ServiceAccount: serviceAccount}
	for _, template := range templates {
		for _, secret := range cmp.Or(template, &pod.Template{}).ImagePullSecrets {
			image.PullSecrets = append(image.PullSecrets, secret.Name)
		}
	}
	return image
}

const serviceAccountPrefix, secretPrefix = "serviceAccount=", "secret="

var imageCodec = Codec[Image]{Format: formatImage, Parse: parseImage}

func formatImage(i Image) string {
	words := []string{i.Reference}
	if i.ServiceAccount != "" {
		words = append(words, serviceAccountPrefix+i.ServiceAccount)
	}
	for _, secret := range i.PullSecrets {
		words = append(words, secretPrefix+secret)
	}
	return strings.Join(words, " ")
}

func parseImage(name string) (Image, error) {
	words := strings.Split(name, " ")
	image := Image{Reference: words[0]}
	for _, word := range words[1:] {
		if secret, ok := strings.CutPrefix(word, secretPrefix); ok {
			image.PullSecrets = append(image.PullSecrets, secret)
		} else {
			image.ServiceAccount = strings.TrimPrefix(word, serviceAccountPrefix)
		}
	}
	return image, nil
}
