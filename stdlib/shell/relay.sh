exec 3<&0; "$@" <&3 3<&- &
program=$! told='' paused='' is_told=''
on_term() { trap '' TERM; is_told=1; read -r own </proc/$$/task/$$/children; for one in ${own:-$program}; do pass_on "$one"; done; }
trap 'on_term 2>/dev/null' TERM
wait "$program"; status=$?
[ -z "$is_told" ] || { let_save; wait "$program"; status=$?; }
