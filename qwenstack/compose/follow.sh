# Ends a worker whose connection to port $1 of node 0 has closed. It would keep its GPU and never join node 0 again.
port=$(printf %04X "$1")
joined=/tmp/qwenstack-joined-$(cut -d' ' -f22 /proc/1/stat)
connection() { grep -qs ":$port $1 " /proc/net/tcp /proc/net/tcp6; }
if connection 01; then true >"$joined"; exit 0; fi  # established
[ -e "$joined" ] || connection 08 || exit 0  # unless node 0 has closed it, the worker still waits to join
if grep -qxE '(docker|podman)-init' /proc/1/comm; then
  echo "qwenstack: node 0 has gone, so the health check ends this worker" >/proc/1/fd/2
  kill -KILL $(grep -ls '^PPid:.1$' /proc/[0-9]*/status | cut -d/ -f3)
fi
exit 1
