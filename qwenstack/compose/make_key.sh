# Keeps a random API key in a volume. While a key is exported ($3), the kept one is retired.
set -e
cd /run/qwenstack
if [ ! -s key ] || [ "$3" ]; then
  random=$(tr -dc 0-9a-f </dev/urandom | head -c 48)
  [ ${#random} = 48 ]
  echo "sk-qwenstack-$random" >new
  mv new key
fi
[ "$3" ] || echo "To print the API key: docker compose -p $1 exec $2 cat /run/qwenstack/key"
