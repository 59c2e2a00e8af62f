// Command controller runs the CustomRuns of the kinds that Weft serves.
package main

import (
	"flag"

	filtered "github.com/tektoncd/pipeline/pkg/client/injection/informers/factory/filtered"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/signals"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/reconciler/cacheentry"
	"weft.dev/weft/pkg/reconciler/claimhistory"
	"weft.dev/weft/pkg/reconciler/cloudevents"
	"weft.dev/weft/pkg/reconciler/customrun"
	"weft.dev/weft/pkg/reconciler/exithandler"
	"weft.dev/weft/pkg/reconciler/keptn"
	"weft.dev/weft/pkg/reconciler/kfppipeline"
	"weft.dev/weft/pkg/reconciler/managedjob"
	"weft.dev/weft/pkg/reconciler/remotepipelinerun"
	"weft.dev/weft/pkg/reconciler/retention"
	"weft.dev/weft/pkg/reconciler/runconfiguration"
	"weft.dev/weft/pkg/reconciler/semaphore"
)

func main() {
	go collectSoonerWhenLarge()
	namespace := flag.String("namespace", "", "Serve only this namespace. The default is all.")
	disableHA := flag.Bool("disable-ha", false, "Run without leader election.")
	config := injection.ParseAndGetRESTConfigOrDie()

	ctx := filtered.WithSelectors(signals.NewContext(), weft.RunLabel)
	component := "weft-controller"
	if *namespace != "" {
		ctx = injection.WithNamespaceScope(ctx, *namespace)
		// The lease is named after the component, and controllers of two namespaces must not share one.
		component += "-" + *namespace
	}
	if *disableHA {
		ctx = sharedmain.WithHADisabled(ctx)
	}
	sharedmain.MainWithConfig(ctx, component, config, customrun.NewController, semaphore.NewController, cacheentry.NewController,
		claimhistory.NewController, kfppipeline.NewController, runconfiguration.NewController, keptn.NewController, managedjob.NewController,
		exithandler.NewController, remotepipelinerun.NewController, retention.NewController, cloudevents.NewController)
}
