told='' paused=''
# Ray would kill the program as soon as it is told to stop itself.
for process in /proc/[0-9]*; do
  read -r line <"$process/cmdline"
  case $line in ray::JobSupervisor*) ;; *) continue ;; esac
  for list in "$process"/task/*/children; do read -r all <"$list"; for one in $all; do pass_on "$one"; done; done
done
let_save
