"""The command that starts the managed Redis, from the folder that holds its data."""

# The password goes in by standard input, so that no command line shows it.
#
# A crash can cut a write short in the middle of a script's transaction. With `aof-load-truncated`,
# Redis then removes only the partial command and writes on, so a later start replays half of that
# script, or drops confirmed writes with it. So only a Redis that no client can reach may truncate:
# once for the command, and once more for the transaction. It must not begin a rewrite, after which
# the torn file would no longer be the last. `redis-check-aof --fix` would be quicker, but it also
# cuts off all that follows damage in the middle.
#
# Kubernetes would expand `$(NAME)`, hence the backquotes.
_START = r"""trap 'exit 143' TERM
start() {
  password=`printf %s "$REDISCLI_AUTH" | sed 's/["\\\\]/\\\\&/g'`
  exec redis-server - "$@" <<END
requirepass "$password"
END
}
mend() {
  socket=`mktemp -u "${TMPDIR:-/dev/shm}/redis.XXXXXX"`
  start "$@" --port 0 --unixsocket "$socket" \
    --aof-load-truncated yes --auto-aof-rewrite-percentage 0 &
  until redis-cli -s "$socket" ping 2>/dev/null | grep -q PONG; do
    kill -0 $! 2>/dev/null || exit 1
    sleep 0.05
  done
  kill $! && wait $! || exit
}
for file in appendonlydir/*.incr.aof; do
  for part in command transaction; do
    [ -s "$file" ] && ! redis-check-aof "$file" || break
    mend "$@"
  done
done
start "$@"
"""
COMMAND = ["sh", "-c", _START, "redis-server"]


def arguments(folder: str, max_memory: int) -> list[str]:
    options = {
        "dir": folder,
        "appendonly": "yes",
        "appendfsync": "always",
        "aof-load-truncated": "no",
        "save": "",
        "maxmemory": str(max_memory),
        "maxmemory-policy": "noeviction",
    }
    return [word for name, value in options.items() for word in (f"--{name}", value)]
