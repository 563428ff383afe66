#compdef vmagent vmclient
# The programs supply the candidates. Those come from other machines, so they go only to compadd, which quotes them.

local line word description files programs ret=1
local -a candidates shown expl
for line in ${(f)"$(${${(Q)words[1]}/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null </dev/null)"}; do
    case $line in
    $'\t'files) files=yes ;;
    $'\t'programs) programs=yes ;;
    *)
        word=${line%%$'\t'*} description=${line#*$'\t'}
        candidates+=("$word")
        shown+=("$word${description:+  -- $description}")
        ;;
    esac
done

(( $#candidates )) && _wanted values expl argument compadd -l -d shown -a candidates && ret=0
[[ -n $programs ]] && _command_names -e && ret=0
if [[ -n $files ]]; then
    compset -P '--[a-z-]##='
    _files && ret=0
fi
return ret
