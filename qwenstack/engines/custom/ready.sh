# Exits 0 if the path $2 answers on port $1. $3 names the key's variable. Most images have bash, and the rest wget.
command -v bash >/dev/null || exec wget -q -Y off -O /dev/null "http://127.0.0.1:$1$2"
exec bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" &&
  printf "GET %s HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n\r\n" "$1" "${!2:-none}" >&3 &&
  read -r _ status _ <&3 && [ "$status" = 200 ]' "$@"
