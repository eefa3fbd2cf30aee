# Sends SIGTERM to whatever catches it or has no child. Shells and launchers that would drop it are walked through.
pass_on() {
  for list in /proc/"$1"/task/*/children; do read -r more <"$list"; set -- "$@" $more; done
  while read -r key mask && [ "$key" != SigCgt: ]; do :; done <"/proc/$1/status"
  read -r line <"/proc/$1/cmdline"
  case $line:$mask in
    *python*-mdeepspeed.launcher.launch*) kill -STOP "$1"; paused="$paused $1" ;; # It would kill them in 30 s.
    *[4-7c-f]???) kill "$1"; told="$told $1"
      [ "/proc/$1/exe" -ef /bin/bash ] || [ "/proc/$1/exe" -ef /bin/sh ] || return ;;
    *) [ -p "/proc/$1/fd/0" ] && ! [ "/proc/$1/fd/0" -ef /proc/$$/fd/0 ] && return # tee ends with its input.
      [ $# -gt 1 ] || { kill "$1"; told="$told $1"; } ;;
  esac
  shift; for child; do pass_on "$child"; done
}
let_save() {
  for pid in $told; do while [ -e "/proc/$pid/exe" ]; do sleep 1; done; done
  for pid in $paused; do kill -CONT "$pid"; done
}
