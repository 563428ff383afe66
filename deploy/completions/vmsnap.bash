# Completion of vmagent and vmclient, for bash 3.2 and later. The programs supply the candidates.
# Those come from other machines, so they never pass through `compgen -W` or eval, which would expand them.
# shellcheck shell=bash

# Splits the line up to the cursor into `words` and the partial `word`, without their quotes. Readline replaces only
# what follows an open `quote`, a colon or an equals sign: `kept` is the length of what stays.
_vmsnap_split() {
    local line=${COMP_LINE:0:COMP_POINT} char i before_quote=0
    for ((i = 0; i < ${#line}; i++)); do
        char=${line:i:1}
        if [[ $char == \\ && $quote != \' ]]; then
            i=$((i + 1)) word+=${line:i:1}
        elif [[ $char == "$quote" ]]; then
            quote=
        elif [[ -n $quote ]]; then
            word+=$char
        elif [[ $char == [\"\'] ]]; then
            quote=$char before_quote=${#word}
        elif [[ $char == [[:space:]] ]]; then
            [[ -z $word ]] || words+=("$word")
            word='' kept=0
        else
            word+=$char
            [[ $char != [:=] || $COMP_WORDBREAKS != *"$char"* ]] || kept=${#word}
        fi
    done
    [[ -z $quote ]] || kept=$before_quote
}

# A candidate that the open quote cannot hold is left out.
_vmsnap_add() {
    local rest=${1:kept}
    case $quote in
    \') [[ $rest != *\'* ]] || return 0 ;;
    \") [[ $rest != *[\"\$\`\\!]* ]] || return 0 ;;
    *) printf -v rest %q "$rest" ;;
    esac
    COMPREPLY+=("$rest")
}

_vmsnap() {
    local words=() word='' quote='' kept=0 line files=''
    _vmsnap_split
    COMPREPLY=()
    while IFS= read -r line; do
        case $line in
        $'\t'files) files=yes ;;
        $'\t'programs)
            files=yes
            [[ $word == */* ]] || while IFS= read -r line; do _vmsnap_add "$line"; done < <(compgen -c -- "$word")
            ;;
        *) _vmsnap_add "${line%%$'\t'*}" ;;
        esac
    done < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" "$word" 2>/dev/null </dev/null)
    # With no candidate, readline offers files. bash 3.2 cannot turn that off.
    [[ -n $files ]] || compopt +o default 2>/dev/null
    return 0
}

complete -o default -F _vmsnap vmagent vmclient
