# Completion for fish. The command itself says what may come next.
function __bergy_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    set -l offers ($words[1] __complete $words[2..] "$current" 2>/dev/null)
    if set -q offers[1]
        printf '%s\n' $offers
    else
        __fish_complete_path "$current"
    end
end
complete --command bergy --no-files --arguments '(__bergy_complete)'
