# Runs a probe, which exits with 124 on a stall. After $1 seconds of failures this ends the engine, and Docker restarts it.
limit=$1 stamp=/tmp/qwenstack-start-$(cut -d' ' -f22 /proc/1/stat) now=$(cut -d. -f1 /proc/uptime); shift
"$@" && { true >"$stamp"; exit 0; }
[ $? = 124 ] || [ -e "$stamp" ] || exit 1  # it is still loading
[ -s "$stamp" ] || echo "$now" >"$stamp"
[ $((now - $(cat "$stamp"))) -ge "$limit" ] && grep -qxE '(docker|podman)-init' /proc/1/comm || exit 1
echo "qwenstack: the engine made no progress for $limit s, so its health check ends it" >/proc/1/fd/2
kill -KILL $(grep -ls '^PPid:.1$' /proc/[0-9]*/status | cut -d/ -f3); exit 1
