on_workers() {
  while read -r host _; do $OMPI_MCA_plm_rsh_agent -n -o ConnectTimeout=10 "$host" "$1" || return; done </etc/mpi/hostfile
}
trap 'exit 143' TERM
# A worker's name resolves some time after it is ready.
tries=0
until on_workers true 2>/dev/null; do
  tries=$((tries + 1)); [ "$tries" -lt 900 ] || { on_workers true || exit; }
  sleep 2
done
"$@" &
program=$! is_told=''
# mpirun would give the ranks one second, so their workers tell them instead.
trap 'trap "" TERM; is_told=1; on_workers "kill -USR1 \$ACCEL_WORKER" || kill "$program"' TERM
wait "$program"; status=$?
[ -z "$is_told" ] || { wait "$program"; status=$?; }
exit "$status"
