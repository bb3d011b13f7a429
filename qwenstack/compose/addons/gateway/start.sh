set -e
# Docker and Podman each have their own DNS. It is asked often, as a restarted engine may have a new address.
nameserver=$(sed -n 's/^nameserver \([0-9.]*\)$/\1/p' /etc/resolv.conf | head -n 1)
echo "resolver $nameserver valid=2s ipv6=off;" >/tmp/resolver.conf
install -d -o nobody /var/lib/qwenstack/usage
[ -z "$HTTPS_NAMES" ] || sh /etc/qwenstack/certify.sh
exec nginx -g 'daemon off;'
