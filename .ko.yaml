# The test cluster overrides this with KO_DEFAULTBASEIMAGE.
defaultBaseImage: gcr.io/distroless/static-debian12:nonroot
