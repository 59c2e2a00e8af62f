package cli_test

import (
	"strings"
	"testing"
)

func TestLogsOfACacheHitAreThoseOfTheRunThatDidTheWork(t *testing.T) {
	s := newShell(t)
	s.Apply(`
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: cached}
spec:
  tasks:
    - name: build
      cache: {key: v1}
      taskSpec: {steps: [{name: work, image: busybox, script: echo built}]}`)
	first := strings.TrimSpace(s.run("start cached -o name --wait"))
	s.until("cache list", "cached/build")
	second := strings.TrimSpace(s.run("start cached -o name --wait"))

	got := s.try("logs " + second + " build")
	s.match(got.out, `\A\[build : work\] built\n\z`)
	s.match(got.errOut, "^build was reused, so its log is from run "+first+"$")
}
