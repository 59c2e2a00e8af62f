apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /var/lib/weft/kubeconfig
  qps: 500
  burst: 1000
leaderElection:
  leaderElect: false
