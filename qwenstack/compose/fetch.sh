# Downloads files of one commit into a Hugging Face cache, with only what the engines' images have: sh and curl.
# Arguments: REPOSITORY FOLDER COMMIT BRANCH, then NAME NAME_IN_A_URL for each file. BRANCH may be empty.
set -eu
url=${HF_ENDPOINT:-https://huggingface.co}
url=${url%/}/$1/resolve/$3
folder=$2 commit=$3 branch=$4
shift 4

fail() { echo "$1"; exit 1; }
held() { stat -c %s "$1" 2>/dev/null || echo 0; }
# The token goes through a pipe, to stay out of the process list.
ask() {
  printf '%s' "${HF_TOKEN:+Authorization: Bearer $HF_TOKEN}" |
    curl -fsSL -H @- --speed-limit 1 --speed-time 30 --retry 5 --retry-max-time 330 "$@"
}
# The Hub's own x-linked-$1, or else $2 from the end of the redirects.
header() {
  printf '%s\n' "$answer" | tr -d '\r"' | awk -v linked="x-linked-$1:" -v plain="$2:" \
    'tolower($1) == linked { first = $2 } tolower($1) == plain { last = $2 } END { print first ? first : last }'
}

mkdir -p "$folder/blobs" "$folder/refs"
exec 9>"$folder/qwenstack.lock"
flock -n 9 || { echo "download: waiting for another download of this model"; flock 9; }

plan='' needed=0
while [ $# -gt 0 ]; do
  if [ ! -e "$folder/snapshots/$commit/$1" ]; then
    answer=$(ask --head "$url/$2")
    digest=$(header etag etag) size=$(header size content-length)
    digest=${digest#W/}
    case $digest in '' | *[!0-9A-Za-z_-]*) fail "The Hub gave no checksum for $1." ;; esac
    case $size in '' | *[!0-9]*) fail "The Hub gave no size for $1." ;; esac
    blob=$folder/blobs/$digest
    [ -e "$blob" ] || needed=$((needed + size - $(held "$blob.qwenstack.incomplete")))
    plan="$plan$digest $size $2 $1
"
  fi
  shift 2
done
free=$(($(stat -f -c '%a * %S' "$folder")))
[ "$needed" -le "$free" ] || fail "The download needs $((needed / 1000000)) MB more, and $((free / 1000000)) MB are free."

printf '%s' "$plan" | while read -r digest size path name; do
  blob=$folder/blobs/$digest entry=$folder/snapshots/$commit/$name
  partial=$blob.qwenstack.incomplete
  if [ ! -e "$blob" ]; then
    touch "$partial"
    while :; do
      echo "download: $name, $(($(held "$partial") / 1000000)) of $((size / 1000000)) MB"
      sleep 5
    done 9<&- &
    meter=$!
    while before=$(held "$partial") && [ "$before" -lt "$size" ]; do
      ask --continue-at - --output "$partial" "$url/$path" && break
      [ "$(held "$partial")" -gt "$before" ] || fail "The download of $name broke off."
    done
    kill "$meter"
    if [ "$(held "$partial")" != "$size" ] || { [ ${#digest} = 64 ] && [ "$(sha256sum <"$partial")" != "$digest  -" ]; }; then
      rm "$partial"
      fail "$name arrived damaged, and was thrown away."
    fi
    mv "$partial" "$blob"
  fi
  mkdir -p "${entry%/*}"
  ln -sfr "$blob" "$entry"
done

if [ -n "$branch" ]; then
  mkdir -p "$(dirname "$folder/refs/$branch")"
  printf %s "$commit" >"$folder/ref.incomplete"
  mv "$folder/ref.incomplete" "$folder/refs/$branch"
fi
echo "done"
