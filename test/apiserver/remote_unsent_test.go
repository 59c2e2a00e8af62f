package apiserver

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	workv1 "open-cluster-management.io/api/work/v1"
)

func TestRemoteChildThatWasNeverSentEndsWithNoRightToReadIt(t *testing.T) {
	f, east, _ := newOfflineFleet(t)
	f.settings["remote-grace"] = "1h"
	f.startWithFault(func(c call, _ func() int) error {
		switch c.action {
		case createWork:
			return errConnectionLost
		case "GET manifestworks":
			return apierrors.NewForbidden(workv1.Resource("manifestworks"), "", errors.New("no role allows it"))
		default:
			return nil
		}
	})
	f.submit(east.on(oneAway))
	f.awaitStatus("waiting to create")
	f.cancel()
	f.awaitEnd("CustomRunCancelled", "")
	f.wantCreated()
}
