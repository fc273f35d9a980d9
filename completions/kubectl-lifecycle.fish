# Completes `kubectl-lifecycle` in fish:   kubectl lifecycle completion fish | source

function __kubectl_lifecycle
    set -l words (commandline -opc)
    set -e words[1]
    set -l word (commandline -ct)
    set -l flag (string match -r -- '^-[^=]*=' "$word")
    for reply in (kubectl-lifecycle __complete -- $words "$word" 2>/dev/null </dev/null)
        switch $reply
            case :0
                printf "$flag%s\n" (__fish_complete_path (string replace -r -- '^-[^=]*=' '' "$word"))
            case ':*'
            case '*'
                printf '%s\n' "$flag$reply"
        end
    end
end

complete -c kubectl-lifecycle -f -a '(__kubectl_lifecycle)'
