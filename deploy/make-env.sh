#!/bin/sh
# Adds a random value to .env for each secret that docker-compose.yml needs and that is not there yet.
set -eu
cd "$(dirname "$0")/.."
umask 077
touch .env
[ -z "$(tail -c 1 .env)" ] || echo >>.env
for name in SAYAGAIN_REDIS_PASSWORD SAYAGAIN_TOKEN GRAFANA_PASSWORD; do
    grep -q "^$name=" .env || echo "$name=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')" >>.env
done
echo "The secrets are in $PWD/.env"
echo "Add /#token= and the value of SAYAGAIN_TOKEN to the gateway's address to open the console."
