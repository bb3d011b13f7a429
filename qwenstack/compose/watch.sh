# Runs a probe. After $1 seconds of failures it ends the engine, and Docker starts that again.
limit=$1
shift
stamp=/tmp/qwenstack-start-$(cut -d' ' -f22 /proc/1/stat)  # holds the time of the first failure
now=$(cut -d. -f1 /proc/uptime)
"$@"
case $? in
  0) true >"$stamp"; exit 0 ;;
  124) ;;  # the probe saw no progress
  *) [ -e "$stamp" ] || exit 1 ;;  # the engine has not served yet
esac
[ -s "$stamp" ] || echo "$now" >"$stamp"
if [ $((now - $(cat "$stamp"))) -ge "$limit" ] && grep -qxE '(docker|podman)-init' /proc/1/comm; then
  echo "qwenstack: the engine made no progress for $limit s, so its health check ends it" >/proc/1/fd/2
  kill -KILL $(grep -ls '^PPid:.1$' /proc/[0-9]*/status | cut -d/ -f3)
fi
exit 1
