version: "2"
linters:
  default: standard
  enable: [bodyclose, containedctx, copyloopvar, errorlint, gocritic, intrange, misspell, nilerr, nolintlint, revive, thelper, unconvert, unparam, usetesting]
  settings:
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
