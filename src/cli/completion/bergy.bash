# Completion for bash. The command itself says what may come next.
_bergy() {
  # bash splits words at = and :, so join them again.
  local words=() word glued=
  for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
    if [[ ($glued || $word == [=:]) && ${#words[@]} -gt 0 ]]; then words[-1]+=$word; else words+=("$word"); fi
    if [[ $word == [=:] ]]; then glued=1; else glued=; fi
  done
  mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" __complete "${words[@]}" 2>/dev/null | cut -f1)
  COMPREPLY=("${COMPREPLY[@]#--*=}")
}
complete -o default -F _bergy bergy
