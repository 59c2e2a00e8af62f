// Command webhook checks Graphs and RunConfigurations, and stamps Approvals, as they are applied.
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
