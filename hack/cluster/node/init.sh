#!/usr/bin/env bash
# The cluster's first process. It runs inside the namespaces, and they end when it does.
set -euo pipefail

state=$(dirname "$(dirname "${BASH_SOURCE[0]}")")
home=/var/lib/weft # where $state is mounted, so that the files in etc/ need no templating
api=10.96.0.1      # the API server listens on its own Service address, so no kube-proxy is needed
gateway=10.244.0.1

# Until /proc is mounted afresh, it shows this process under its PID on the host.
record_pid() {
  local pid
  read -r pid _ </proc/self/stat
  echo "$pid" >"$state/pid"
}

set_up_mounts() {
  mount -t proc proc /proc
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /var/lib
  mkdir "$home" "$state/log"
  mount --bind "$state" "$home"
  mount --bind "$state/log" /var/log
  mount --make-rshared /
  export HOME=$home PATH=$home/bin:$PATH KUBECONFIG=$home/kubeconfig
  cd "$home"
}

# The network has no route out. The host connects to the cluster only through unix sockets.
set_up_network() {
  hostname node
  ip link set lo up
  ip address add "$api/32" dev lo
  # A bridge with no fixed MAC address changes it as pods come and go, which stalls the other pods' connections.
  ip link add cni0 address 02:00:0a:f4:00:01 type bridge
  ip address add "$gateway/16" dev cni0
  ip link set cni0 up
}

issue_credentials() {
  local token
  token=$(openssl rand -hex 24)
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl req -x509 -days 3650 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout api.key -out api.crt \
    -subj /CN=weft-test -addext "subjectAltName=IP:$api,IP:127.0.0.1,DNS:kubernetes.default.svc" 2>log/openssl.log
  cat >kubeconfig <<YAML
apiVersion: v1
kind: Config
current-context: weft-test
contexts:
- name: weft-test
  context: {cluster: weft-test, user: admin}
clusters:
- name: weft-test
  cluster:
    server: https://$api
    certificate-authority-data: $(base64 -w 0 api.crt)
users:
- name: admin
  user: {token: "$token"}
YAML
}

# daemon NAME COMMAND... ends the cluster if COMMAND ends, so that no test runs on a cluster that lacks a daemon.
# To restart COMMAND instead, create the file restart-NAME before ending it.
daemon() {
  local name=$1
  shift
  {
    while
      "$@" >>"log/$name.log" 2>&1 || true
      rm "restart-$name" 2>/dev/null
    do :; done
    echo "$name ended: $(tail -n 5 "log/$name.log")"
    kill -TERM 1
  } &
}

start_api() {
  daemon etcd etcd --data-dir etcd --unsafe-no-fsync --quota-backend-bytes $((8 << 30)) --log-level warn
  daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --bind-address "$api" --advertise-address "$api" --secure-port 443 --service-cluster-ip-range 10.96.0.0/16 \
    --tls-cert-file api.crt --tls-private-key-file api.key --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file api.crt --service-account-signing-key-file api.key \
    --enable-aggregator-routing --kubelet-preferred-address-types InternalIP
}

start_runtime() {
  daemon registry crane registry serve --address :5000 --disk "$home/registry"
  daemon registry-tls cluster-helper mirror "$gateway:443" "127.0.0.1:5000" registry-ca.crt
  daemon forward-api cluster-helper expose api.sock "$api:443"
  daemon forward-etcd cluster-helper expose etcd.sock 127.0.0.1:2379
  daemon forward-registry cluster-helper expose registry.sock 127.0.0.1:5000
  daemon containerd containerd --config etc/containerd.toml
}

start_controllers() {
  # The long grace period keeps a busy machine from marking its nodes as lost.
  daemon kube-controller-manager kube-controller-manager --kubeconfig kubeconfig --secure-port 0 \
    --leader-elect=false --kube-api-qps 500 --kube-api-burst 1000 --node-monitor-grace-period 10m \
    --root-ca-file api.crt --service-account-private-key-file api.key
  daemon kube-scheduler kube-scheduler --config etc/scheduler.yaml --secure-port 0
  daemon provisioner cluster-helper provision "https://$api" api.crt tokens.csv "$home/volumes"
}

start_nodes() {
  kubectl create --filename etc/objects.yaml
  daemon kubelet kubelet --config etc/kubelet.yaml --kubeconfig kubeconfig --root-dir "$home/kubelet" \
    --node-ip "$gateway"
  daemon kwok kwok --config etc/kwok.yaml --kubeconfig kubeconfig --manage-single-node kwok \
    --node-lease-duration-seconds 40
}

retry() { until "$@" >/dev/null 2>&1; do sleep 0.3; done; }

trap 'exit 1' TERM
record_pid
set_up_mounts
set_up_network
issue_credentials
mkdir registry
start_api
start_runtime
retry kubectl get --raw /readyz
retry test -S /run/containerd/containerd.sock
start_controllers
start_nodes
retry kubectl wait --timeout 2s --for condition=Ready node/node node/kwok
touch started
wait
