mkdir -p /run/sshd
# A session of ssh has none of its container's variables, and sshd takes the folder of the operator's key for unsafe.
(umask 077 && export ACCEL_WORKER=$$ && export -p >/run/sshd/variables)
/usr/sbin/sshd -De -p "$port" -h /root/.ssh/id_rsa -o StrictModes=no -o PermitRootLogin=prohibit-password -o LogLevel=ERROR \
  -o 'ForceCommand=. /run/sshd/variables; eval "$SSH_ORIGINAL_COMMAND"' &
server=$!
is_daemon() { read -r name <"/proc/$1/comm" && { [ "$name" = orted ] || [ "$name" = prted ]; }; }
# Open MPI's daemon would kill the other ranks as soon as one ends, so it is paused while they save.
stop_ranks() {
  told='' paused=''
  for process in /proc/[0-9]*; do
    is_daemon "${process#/proc/}" || continue
    kill -STOP "${process#/proc/}"; paused="$paused ${process#/proc/}"
    for list in "$process"/task/*/children; do
      read -r ranks <"$list"; for rank in $ranks; do is_daemon "$rank" || pass_on "$rank"; done
    done
  done
  let_save
}
trap 'stop_ranks 2>/dev/null' USR1
trap 'stop_ranks 2>/dev/null; [ -z "$told" ] || sleep 2; exit 143' TERM
while kill -0 "$server" 2>/dev/null; do wait "$server"; done
exit 1
