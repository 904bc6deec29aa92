#!/bin/bash
# Installs the Debian or Ubuntu packages of the given groups that are missing.
#
# A group is a file packages/GROUP.txt with a package on each line. A second word names a command
# that makes the package unnecessary if it is on PATH, wherever it came from.
set -euo pipefail

lists=$(dirname "$0")/packages

usage() {
    echo "usage: $0 GROUP...    (groups: $(basename -s .txt "$lists"/*.txt | xargs))" >&2
    exit 2
}

on_path() {
    command -v "$1" >/dev/null
}

wanted_packages() {
    local group package command
    for group; do
        sed 's/#.*//' "$lists/$group.txt" | while read -r package command || [ -n "$package" ]; do
            if [ -n "$package" ] && ! on_path "$command"; then
                echo "$package"
            fi
        done
    done | sort -u
}

installed_packages() {
    dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' |
        sed -n 's/^installed //p' | sort -u
}

[ $# -gt 0 ] || usage
for group; do
    if [ ! -f "$lists/$group.txt" ]; then
        echo "There is no group of packages named '$group'." >&2
        usage
    fi
done

# Not an error: the system may well have all of this under other names.
if ! on_path apt-get; then
    echo "This system has no apt, so nothing is installed. If the next step fails, install its" >&2
    echo "equivalents of these Debian packages: $(wanted_packages "$@" | xargs)" >&2
    exit 0
fi

mapfile -t missing < <(comm -23 <(wanted_packages "$@") <(installed_packages))
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
if [ "$EUID" -ne 0 ]; then
    if ! on_path sudo; then
        echo "Packages are missing, and there is no sudo to install them with. As root, run:" >&2
        echo "    apt-get update && apt-get install ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)

echo "Installing missing packages: ${missing[*]}"
# One unreachable source fails the update, though the others may have all that is needed.
"${apt[@]}" update || true
"${apt[@]}" install --yes --no-install-recommends --no-remove "${missing[@]}" >/dev/null

# Debian starts these as system services, which nobody asked for: the checks run their own copies.
[ -d /run/systemd/system ] || exit 0
for package in "${missing[@]}"; do
    case $package in
    beanstalkd | gearman-job-server | postgresql | prometheus | redis-server)
        echo "Turning off the system service that came with $package"
        "${as_root[@]}" systemctl --quiet disable --now "$package.service" || true
        ;;
    esac
done
