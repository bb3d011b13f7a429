# Keeps a certificate authority for this stack alone, and has it sign a new certificate at each start.
set -ef
umask 077
cd /var/lib/qwenstack
certify() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "$@"; }
if [ ! -s authority.pem ]; then
  certify -days 7300 -subj "/CN=qwenstack $(openssl rand -hex 4)" -addext keyUsage=critical,keyCertSign \
    -keyout authority.key -out authority.pem
fi
for name in $(echo "$HTTPS_NAMES" | tr , ' '); do
  case $name in
    *:*) kind=IP ;;
    *[!0-9.]*) kind=DNS ;;
    *) kind=IP ;;
  esac
  names=$names${names:+,}$kind:$name
done
certify -days 825 -subj /CN=qwenstack -CA authority.pem -CAkey authority.key -addext "subjectAltName=$names" \
  -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth -keyout /tmp/key.pem -out /tmp/certificate.pem
