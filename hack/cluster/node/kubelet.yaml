apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/weft/volume-plugins
resolvConf: ""
maxPods: 250

# The kubelet is unprivileged, and has no cgroups.
featureGates:
  # With no cgroups, the kubelet panics if it takes a pod for one to resize.
  InPlacePodVerticalScaling: false
  KubeletInUserNamespace: true
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false

# The disk is the host's, so how full it is says nothing about the cluster.
evictionHard:
  imagefs.available: 0%
  nodefs.available: 0%
imageGCHighThresholdPercent: 100

# Tekton starts steps through the Downward API, whose files change only on a sync.
syncFrequency: 2s
registryPullQPS: 0
kubeAPIQPS: 200
kubeAPIBurst: 400

# Its port can be reached only from inside the cluster.
authentication:
  anonymous:
    enabled: true
  webhook:
    enabled: false
authorization:
  mode: AlwaysAllow
