export RAY_ADDRESS="${head:?}:$ACCEL_PORT" RAY_TMPDIR="${RAY_TMPDIR:-/tmp/ray-$ACCEL_PORT-$(id -u)}"
# Other jobs may share the node, so each port follows from the job's own or is a free one.
start() {
  exec ray start --block --disable-usage-stats --num-gpus="${gpus:?}" ${SLURM_CPUS_PER_TASK:+"--num-cpus=$SLURM_CPUS_PER_TASK"} \
    ${resources:+"--resources=$resources"} --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 "$@" >/dev/null
}
is_up() { python3 -c 'import socket, sys; socket.create_connection(sys.argv[1:], 30)' "$head" "$ACCEL_PORT" 2>/dev/null; }
if [ "$ACCEL_NODE_RANK" != "${head_rank:?}" ]; then
  until is_up; do sleep 1; done
  start --address="$RAY_ADDRESS" &
  while is_up; do kill -0 $! 2>/dev/null || exit; sleep 2; done
  kill $! 2>/dev/null; wait; exit 0
fi
start --head --node-ip-address="$head" --port="$ACCEL_PORT" --dashboard-host=127.0.0.1 \
  --ray-client-server-port=$((ACCEL_PORT - 10000)) &
until is_up; do kill -0 $! 2>/dev/null || exit; sleep 1; done
python3 -c 'import ray, sys, time
ray.init(logging_level="error")
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[1]): time.sleep(1)' "${nodes:?}" && "$@"
status=$?
kill $!; wait
exit "$status"
