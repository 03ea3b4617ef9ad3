#compdef bergy
# Completion for zsh. The command itself says what may come next.
_bergy() {
  local -a offers
  offers=(${(f)"$(${(Q)words[1]/#\~\//$HOME/} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  offers=(${${offers%$'\t'}//$'\t'/:})
  if (( $#offers )); then _describe bergy offers; else _files; fi
}
if [[ $funcstack[1] == _bergy ]]; then _bergy "$@"; else compdef _bergy bergy; fi
