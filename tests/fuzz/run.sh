#!/bin/bash
# run.sh BUILD/fuzz_NAME SECONDS: runs one target in BUILD/NAME, and prints its figures.
set -euo pipefail

program=$(realpath "$1")
seconds=$2
name=${program##*/fuzz_}
folder=${program%/*}/$name
top=$(realpath "$(dirname "$0")/../..")
seeds=$top/tests/fuzz/seeds/$name

# The words that the code looks for.
write_dictionary() {
    grep -ohE '"[A-Za-z_]{1,24} ?"' "$@" | sort -u >"$folder/dictionary"
}

mkdir -p "$folder/corpus"
cd "$top"
case $name in
config)
    write_dictionary daemon/config/*.c common/settings*.c common/units.c
    cp conf/executord.yaml "$folder/corpus"
    awk -v corpus="$folder/corpus" '/^```/ { file = /yaml/ ? corpus "/example" NR : ""; next }
                                    file { print > file }' ./*.md docs/*.md
    ;;
request | session)
    write_dictionary daemon/server/*.c common/settings*.c
    seeds=$top/tests/fuzz/seeds/request
    ;;
reply) write_dictionary client/error.c common/settings*.c common/units.c ;;
worker) write_dictionary daemon/handlers/worker*.c ;;
esac

# In memory, since a session makes and syncs a database for each input.
scratch=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

TIMEFORMAT='CPU: %0U s user, %0S s system'
if ! { time "$program" -max_total_time="$seconds" -max_len=4096 -timeout=25 -close_fd_mask=2 \
    -dict="$folder/dictionary" -artifact_prefix="$folder/" "$folder/corpus" "$seeds"; } \
    &>"$folder/log"; then
    tail -n 60 "$folder/log"
    echo "$name failed. To repeat it, give that input to $program in an empty folder."
    exit 1
fi
echo "$name: $(tail -n 2 "$folder/log" | paste -sd ' ')"
