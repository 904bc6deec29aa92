# Bash completion for executorctl, which works out the candidates itself.
# shellcheck shell=bash
_executorctl() {
    # shellcheck disable=SC2034 # _init_completion sets all four
    local cur prev words cword lines word _
    _init_completion -n = || return
    lines=$("$1" __complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    if [ $? -eq 3 ]; then
        _filedir
        return
    fi
    while read -r word _; do
        if [[ -n $word && $word == "$cur"* && $cur != *= ]]; then
            COMPREPLY+=("$word")
        fi
    done <<<"$lines"
    if [[ ${COMPREPLY[0]-} == *= ]]; then
        compopt -o nospace
    fi
}
complete -F _executorctl executorctl
