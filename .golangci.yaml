version: "2"
linters:
  default: standard
  enable: [bodyclose, containedctx, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, nilerr, nolintlint, revive, thelper, unconvert, unparam, usetesting]
  settings:
    # Imports run one way: core, config <- compile, kube, agent <- run <- kind/* <- kind/all <- the rest.
    depguard:
      rules:
        core:
          list-mode: lax
          files: ["**/internal/core/**", "**/internal/config/**", "!$test"]
          deny: &above [{pkg: weft.dev/weft/internal/, desc: it is a higher layer}, {pkg: weft.dev/weft/pkg/reconciler, desc: it is a higher layer}]
          allow:
            - weft.dev/weft/internal/core/
        shared:
          list-mode: lax
          files: ["**/internal/compile/**", "**/internal/kube/**", "**/internal/agent/**", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
        run:
          list-mode: lax
          files: ["**/internal/run/**", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
            - weft.dev/weft/internal/run/
        descriptor-type:
          list-mode: lax
          files: ["**/internal/kind/*.go", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
            - weft.dev/weft/internal/run/
        graph:
          list-mode: lax
          files: ["**/internal/kind/graph/**", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
            - weft.dev/weft/internal/run/
            - weft.dev/weft/internal/kind$
            - weft.dev/weft/internal/kind/graph$
            - weft.dev/weft/internal/kind/graph/
        pipeline:
          list-mode: lax
          files: ["**/internal/kind/pipeline/**", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
            - weft.dev/weft/internal/run/
            - weft.dev/weft/internal/kind$
            - weft.dev/weft/internal/kind/pipeline$
            - weft.dev/weft/internal/kind/pipeline/
        kfp:
          list-mode: lax
          files: ["**/internal/kind/kfp/**", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
            - weft.dev/weft/internal/run/
            - weft.dev/weft/internal/kind$
            - weft.dev/weft/internal/kind/kfp$
            - weft.dev/weft/internal/kind/kfp/
        kfptekton:
          list-mode: lax
          files: ["**/internal/kind/kfptekton/**", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
            - weft.dev/weft/internal/run/
            - weft.dev/weft/internal/kind$
            - weft.dev/weft/internal/kind/kfptekton$
            - weft.dev/weft/internal/kind/kfptekton/
            - weft.dev/weft/internal/kind/kfp$
            - weft.dev/weft/internal/kind/kfp/
        keptn:
          list-mode: lax
          files: ["**/internal/kind/keptn/**", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
            - weft.dev/weft/internal/run/
            - weft.dev/weft/internal/kind$
            - weft.dev/weft/internal/kind/keptn$
            - weft.dev/weft/internal/kind/keptn/
        managedjob:
          list-mode: lax
          files: ["**/internal/kind/managedjob/**", "!$test"]
          deny: *above
          allow:
            - weft.dev/weft/internal/core/
            - weft.dev/weft/internal/config
            - weft.dev/weft/internal/compile
            - weft.dev/weft/internal/kube
            - weft.dev/weft/internal/agent/
            - weft.dev/weft/internal/run/
            - weft.dev/weft/internal/kind$
            - weft.dev/weft/internal/kind/managedjob$
            - weft.dev/weft/internal/kind/managedjob/
        core-without-kubernetes:
          list-mode: lax
          files: ["**/internal/core/**", "!$test"]
          deny:
            - {pkg: k8s.io/, desc: core knows nothing of Kubernetes}
            - {pkg: knative.dev/, desc: core knows nothing of Kubernetes}
            - {pkg: github.com/tektoncd/, desc: core knows nothing of Kubernetes}
            - {pkg: weft.dev/weft/pkg/, desc: core knows nothing of Kubernetes}
        compilers:
          list-mode: lax
          files:
            - "**/internal/compile/**"
            - "**/internal/kind/*/**"
            - "!**/internal/kind/all/**"
            - "!**/descriptor/**"
            - "!**/managedjob/jobprogress/**"
            - "!**/managedjob/kubectl/**"
            - "!**/sequencer/siblings/**"
            - "!$test"
          deny:
            - {pkg: k8s.io/client-go/, desc: a compiler has no client}
            - {pkg: github.com/tektoncd/pipeline/pkg/client/, desc: a compiler has no client}
            - {pkg: weft.dev/weft/pkg/client/, desc: a compiler has no client}
            - {pkg: weft.dev/weft/internal/kube, desc: a compiler has no client}
            - {pkg: weft.dev/weft/internal/run/, desc: a compiler has no client}
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [weft.dev/weft]
