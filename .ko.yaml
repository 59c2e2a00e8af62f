# The test cluster overrides this with KO_DEFAULTBASEIMAGE.
defaultBaseImage: gcr.io/distroless/static-debian12:nonroot
builds:
  # Every KFP pod pulls one or both of these, so they go without symbols.
  - {id: launcher, main: ./cmd/launcher, ldflags: [-s, -w]}
  - {id: transfer, main: ./cmd/transfer, ldflags: [-s, -w]}
