# Source this to get a throwaway Postgres on loopback in BRADK_TEST_DATABASE_URL. It stops when the shell exits.
# Tests that would be skipped without Postgres fail instead, because BRADK_REQUIRE_POSTGRES is set.

postgres_bin() { find /usr/lib/postgresql -name pg_ctl -printf '%h\n' 2>/dev/null | sort -V | tail -n 1; }

# Postgres refuses to run as root.
as_postgres_owner() {
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

stop_postgres() {
  as_postgres_owner "$BRADK_TEST_POSTGRES_BIN/pg_ctl" -D "$postgres_dir/data" -m immediate -s stop || true
  rm -rf "$postgres_dir"
}

if [ -z "$(postgres_bin)" ]; then
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql
fi

BRADK_TEST_POSTGRES_BIN=$(postgres_bin)
postgres_dir=$(mktemp -d /tmp/bradk-postgres.XXXXXX)
postgres_port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log(`${s.address().port}`); s.close(); })')
postgres_password=$(node -p 'crypto.randomUUID()')
echo "$postgres_password" >"$postgres_dir/password"
[ "$(id -u)" != 0 ] || chown -R postgres "$postgres_dir"
trap stop_postgres EXIT

as_postgres_owner "$BRADK_TEST_POSTGRES_BIN/initdb" -D "$postgres_dir/data" -U bradk -A scram-sha-256 \
  --pwfile "$postgres_dir/password" -E UTF8 --locale C --no-sync >/dev/null
as_postgres_owner "$BRADK_TEST_POSTGRES_BIN/pg_ctl" -D "$postgres_dir/data" -l "$postgres_dir/log" -s -w start \
  -o "-p $postgres_port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300 -c fsync=off"

export BRADK_TEST_DATABASE_URL="postgres://bradk:$postgres_password@127.0.0.1:$postgres_port/postgres"
export BRADK_TEST_POSTGRES_BIN BRADK_REQUIRE_POSTGRES=1
