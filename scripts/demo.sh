#!/bin/bash
# Compresses a folder's files through a daemon in a scratch folder. On the way it resizes the pool
# by editing the config and kills the daemon with -9; at the end it checks every file.
set -euo pipefail

if [ $# -ne 1 ] || [ ! -x "$1/executord" ] || [ ! -x "$1/executorctl" ]; then
    echo "usage: $0 BUILD_DIR    (the folder in which make put executord and executorctl)" >&2
    exit 2
fi

readonly FILES=120
PATH=$(cd "$1" && pwd):$PATH
scratch=$(mktemp -d /tmp/executord-demo.XXXXXX) # short, since a socket's path has to be
export EXECUTORD_SOCKET=$scratch/executord.sock
daemon=

clean_up() {
    if [ -n "$daemon" ] && kill "$daemon" 2>/dev/null; then
        wait "$daemon" || true
    fi
    rm -rf "$scratch"
}
trap clean_up EXIT
cd "$scratch"

heading() {
    printf '\n== %s\n' "$*"
}

# Takes a line of shell, so that what is shown is exactly what runs.
show() {
    echo "\$ $1"
    eval "$1"
}

fail() {
    echo "The demo failed: $*. The daemon's log:" >&2
    cat executord.log >&2
    exit 1
}

# wait_until WHAT COMMAND...
wait_until() {
    local deadline=$((SECONDS + 60))
    until "${@:2}" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || fail "gave up waiting until $1"
        sleep 0.02
    done
}

figure() {
    executorctl status compress | awk -v name="$1" '$1 == name { print $2 }'
}

reaches() {
    [ "$(figure "$1")" -ge "$2" ]
}

start_daemon() {
    show 'executord -c executord.yaml 2>>executord.log &'
    daemon=$!
    wait_until "the daemon answers" executorctl ping
}

write_files() {
    mkdir files compressed
    for number in $(seq "$FILES"); do
        seq "${number}00000" "${number}99999" >"files/$number.txt"
    done

    cat >compress.sh <<'EOF'
#!/bin/sh
# The payload, on standard input, names a file. A crash may make this run twice, so it only ever
# puts a complete copy in place.
set -e
name=$(cat)
gzip -9 <"files/$name" >"compressed/$name.part"
mv "compressed/$name.part" "compressed/$name.gz"
echo "$name: $(wc -c <"files/$name") bytes, now $(wc -c <"compressed/$name.gz")"
EOF

    cat >executord.yaml <<'EOF'
socket: executord.sock
database: executord.db
executors:
  compress:
    core: 1
    max: 1
    rate: 30/s # slow enough to watch
    command: [sh, compress.sh]
EOF
}

heading "Start a daemon in $scratch"
write_files
show 'cat executord.yaml'
start_daemon

heading "Submit a task for each of $FILES files"
show 'ls files | executorctl submit compress --lines >ids'
wait_until "some tasks have finished" reaches succeeded 10
show 'executorctl status'

heading "Resize the pool by saving the config"
show "sed -i 's/core: 1/core: 4/; s/max: 1/max: 4/' executord.yaml"
wait_until "the pool has grown" reaches core 4
wait_until "more tasks have finished" reaches succeeded 30
show 'executorctl status'

heading "Kill the daemon while it works"
show "kill -9 $daemon"
wait "$daemon" 2>/dev/null || true
daemon=
echo "$(find compressed -name '*.gz' | wc -l) of $FILES files are done."

heading "Start it again"
start_daemon
show 'executorctl drain compress --timeout 2m' || fail "the tasks did not finish"
show 'executorctl status'
echo "(SUCCEEDED counts from the restart.)"

heading "Check every task and every file"
show 'xargs executorctl result <ids >results' || fail "a task did not succeed"
head -n 3 results
echo ...
[ "$(sort -u results | wc -l)" -eq "$FILES" ] || fail "a result is missing"
for file in files/*; do
    gzip -dc "compressed/${file#files/}.gz" | cmp -s - "$file" || fail "$file has no good copy"
done
echo "All $FILES tasks succeeded, and every compressed file matches its original."
