# Completion of vmagent and vmclient. The programs supply the candidates, and fish quotes them.

function __vmsnap_complete
    set -l words (commandline -opc)
    set -l token (commandline -ct)
    set -l partial (string unescape -- "$token"; or echo)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    for line in ($program --complete $words "$partial" 2>/dev/null </dev/null)
        switch $line
            case \tfiles
                complete -C "__vmsnap_no_such_command $token"
            case \tprograms
                complete -C "$token"
            case '*'
                printf '%s\n' $line
        end
    end
end

for program in vmagent vmclient
    complete -c $program -e
    complete -c $program -f -a '(__vmsnap_complete)'
end
