# Passes while llama-server is idle or advances. Its /health alone says yes while inference hangs.
port=$1 device=$2 sleeps=$3
main_threads() {
  for process in /proc/[0-9]*; do grep -hs ' (llama' "$process/task/${process#/proc/}/stat"; done
}
busy_ports() {
  for pid in $(main_threads | grep -v ') S ' | cut -d' ' -f1); do
    sed 's/.*--port.\([0-9]*\).*/\1 /' "/proc/$pid/cmdline"
  done
}
# The inference loop answers this route between two batches, which may be after this check.
ask_loop() {
  key=${LLAMA_API_KEY:-$(cat /run/qwenstack/key)}
  printf 'Authorization: Bearer %s' "${key%%,*}" |
    curl --noproxy '*' -H @- "http://127.0.0.1:$1/lora-adapters"
}

curl -fsS -m 3 --noproxy '*' "http://127.0.0.1:$port/health"
health=$?
[ $health = 0 ] || [ $health = 28 ] || exit 1  # 28 is a timeout, which a full queue causes too
if ! grep -qs '/lora-adapter[s]' /proc/[0-9]*/cmdline; then  # the last question was answered
  [ "$sleeps" ] && port=$(busy_ports)  # a question would wake an idle server
  for each in $port; do ask_loop "$each" >/dev/null 2>&1 & done
  [ $health = 0 ] && exit 0
fi
# A slow batch reads from disk or computes. But a thread that waits for a hung GPU computes too.
disk_reads=12 processor_time=14,15
signs=$disk_reads,$processor_time
[ "$device" = gpu ] && [ $health = 0 ] && signs=$disk_reads
before=$(main_threads | cut -d' ' -f$signs)
sleep 1
[ "$(main_threads | cut -d' ' -f$signs)" != "$before" ] || exit 124
