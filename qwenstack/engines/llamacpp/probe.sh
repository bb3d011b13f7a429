# Passes while llama-server's inference loop is idle or advances. Its /health alone says yes while that loop hangs.
port=$1 device=$2 sleeps=$3
loops() { for process in /proc/[0-9]*; do grep -hs '^[0-9]* (llama' "$process/task/${process#/proc/}/stat"; done; }
ask_loop() { printf 'Authorization: Bearer %s' "${LLAMA_API_KEY%%,*}" | curl --noproxy '*' -H @- "http://127.0.0.1:$1/lora-adapters"; }
curl -fsS -m 3 --noproxy '*' "http://127.0.0.1:$port/health"; health=$?
[ $health = 0 ] || [ $health = 28 ] || exit 1  # 28 is a timeout, which a full queue causes too
# The loop answers that route between two batches. A question that is still open is one from an earlier check.
if ! grep -qs '/lora-adapter[s]' /proc/[0-9]*/cmdline; then
  # A question would wake a server that sleeps, so then only the busy ones are asked.
  [ "$sleeps" ] && port=$(loops | grep -v ') S ' | while read -r pid _; do sed 's/.*--port.\([0-9]*\).*/\1 /' "/proc/$pid/cmdline"; done)
  for each in $port; do ask_loop "$each" >/dev/null 2>&1 & done
  [ $health = 0 ] && exit 0
fi
# A slow batch reads from disk (field 12) or computes (14 and 15). But a loop that waits for a hung GPU computes too.
fields=12,14,15; [ "$device" = gpu ] && [ $health = 0 ] && fields=12
before=$(loops | cut -d' ' -f$fields); sleep 1
[ "$(loops | cut -d' ' -f$fields)" != "$before" ] || exit 124
