#!/bin/sh
# A worker that upper-cases its payload. Run it with `worker: [sh, upper.sh]`.
# A shell variable cannot hold every byte, so payload and result pass through files.
scratch=$(mktemp -d) || exit
trap 'rm -r "$scratch"' EXIT
trap exit TERM

handle() {
    tr '[:lower:]' '[:upper:]'
}

echo READY >&4
# The header is: TASK id attempt budget-ms length
while read -r _ _ _ _ length <&3; do
    head -c "$length" <&3 >"$scratch/payload"
    [ "$(wc -c <"$scratch/payload")" -eq "$length" ] || exit
    if handle <"$scratch/payload" >"$scratch/output"; then verdict=OK; else verdict=RETRY; fi
    echo "$verdict $(wc -c <"$scratch/output")" >&4
    cat "$scratch/output" >&4
done
