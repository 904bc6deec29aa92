#!/bin/bash
# Writes the man page for man/NAME.SECTION.md. So that no fact is written twice, a page has lines
#   @include FILE     a page of docs/
#   @output COMMAND   what one of the built programs prints
#   @commands         the help of each of executorctl's commands
#
# usage: man/render.sh PAGE BUILD_DIR VERSION
set -euo pipefail

page=$(basename "$1" .md)
PATH=$(cd "$2" && pwd):$PATH

as_code() {
    printf '```\n'
    cat
    printf '```\n\n'
}

# Leaves out the options that every command has.
command_help() {
    local shared name
    shared=$(executorctl __complete -- | cut -f 1 | paste -s -d '|')
    for name in $(executorctl __complete '' | cut -f 1); do
        echo "## $name"
        executorctl "$name" --help | grep -Ev "^  (-., |    )($shared) " |
            sed '${/^Options:$/d}' | as_code
    done
}

expand() {
    local line words
    while IFS= read -r line; do
        read -ra words <<<"$line"
        case $line in
        @include*) awk -f man/flatten.awk "${words[1]}" && echo ;;
        @output*) "${words[@]:1}" | as_code ;;
        @commands) command_help ;;
        *) printf '%s\n' "$line" ;;
        esac
    done
}

# Code is bold, as a terminal has no other typeface. Nothing is hyphenated, justified or made
# typographic, since people copy from these pages.
expand <"$1" |
    lowdown -s -tman --out-no-smarty --parse-no-autolink --parse-no-super \
        -M "title=${page%.*}" -M "section=${page##*.}" -M "source=executord $3" \
        -M "volume=executord manual" -M "date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)" |
    sed -e 's/\\fC/\\fB/g; s/\\f\[C[BI]*\]/\\fB/g; /^\.ft C/d' -e '/^\.TH /a .nr HY 0\n.nh\n.ad l'
