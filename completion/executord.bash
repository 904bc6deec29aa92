# Bash completion for executord, from its --help.
# shellcheck shell=bash
complete -F _longopt executord
