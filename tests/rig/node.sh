# Runs node $1, which is 1 or 2, in a container. The first also holds the control plane.
set -eu
number=$1 peer=$((3 - $1)) address=$(hostname -i)
start() { "$@" >"/var/log/$1.log" 2>&1 & }

mount --make-rshared /
findmnt -nt cgroup,cgroup2 -o target -l | xargs -n1 mount -o remount,bind,rw
# A kubelet would change these settings for the whole machine, so it is shown files that hold what it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then  # version 2 hands controllers down only from a group without processes
  mkdir /sys/fs/cgroup/node
  xargs -rn1 </sys/fs/cgroup/cgroup.procs >/sys/fs/cgroup/node/cgroup.procs || true
  sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi

if [ "$number" = 1 ]; then
  # One certificate is the authority, every server's and every client's.
  openssl req -x509 -newkey rsa:2048 -nodes -keyout /cluster/key -out /cluster/certificate \
    -subj /O=system:masters/CN=rig -addext subjectAltName=DNS:node1
  kubectl config set-cluster rig --server=https://node1:6443 --certificate-authority=/cluster/certificate
  kubectl config set-credentials rig --client-certificate=/cluster/certificate --client-key=/cluster/key
  kubectl config set-context rig --cluster=rig --user=rig
  kubectl config use-context rig
  start etcd --data-dir=/run/etcd
  start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --service-cluster-ip-range=10.96.0.0/24 \
    --authorization-mode=RBAC --client-ca-file=/cluster/certificate \
    --tls-cert-file=/cluster/certificate --tls-private-key-file=/cluster/key \
    --kubelet-client-certificate=/cluster/certificate --kubelet-client-key=/cluster/key \
    --service-account-issuer=rig --service-account-key-file=/cluster/key --service-account-signing-key-file=/cluster/key
  until kubectl get --raw /readyz 2>/dev/null; do sleep 1; done
  start kube-controller-manager --kubeconfig=$KUBECONFIG --leader-elect=false --root-ca-file=/cluster/certificate
  start kube-scheduler --kubeconfig=$KUBECONFIG --leader-elect=false
fi
until kubectl get --raw /readyz 2>/dev/null && peer_address=$(getent hosts node$peer); do sleep 1; done

ip route add "10.244.$peer.0/24" via "${peer_address%% *}"
iptables -t nat -A POSTROUTING -s "10.244.$number.0/24" ! -d 10.244.0.0/16 -j MASQUERADE
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "dataDir": "/run/addresses", "subnet": "10.244.$number.0/24"}}]}
END
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "qwenstack-rig/pause:1"
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
END
cat >/etc/kubelet.yml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /cluster/certificate}}
failSwapOn: false
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
END
touch /dev/kmsg  # a kubelet does not start without a kernel log
start containerd
start kubelet --kubeconfig=$KUBECONFIG --config=/etc/kubelet.yml --node-ip="$address"
# Zeros leave the machine's connection tracking as it is.
start kube-proxy --kubeconfig=$KUBECONFIG --cluster-cidr=10.244.0.0/16 \
  --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
wait
