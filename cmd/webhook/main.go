// Command webhook validates Graphs and RunConfigurations, and records who created each Approval.
package main

import (
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/signals"
	"knative.dev/pkg/webhook"
	"knative.dev/pkg/webhook/certificates"

	"weft.dev/weft/internal/admission"
)

func main() {
	ctx := webhook.WithOptions(signals.NewContext(), webhook.Options{
		ServiceName: webhook.NameFromEnv(),
		Port:        webhook.PortFromEnv(8443),
		SecretName:  webhook.SecretNameFromEnv("weft-webhook-certs"),
	})
	sharedmain.MainWithContext(ctx, "weft-webhook", certificates.NewController, admission.NewController)
}
