exec 3>&1
export NODE_RANK="${ACCEL_NODE_RANK:-$PET_NODE_RANK}" LOCAL_RANK=0
while [ "$LOCAL_RANK" -lt "${tasks:?}" ]; do
  export RANK=$((NODE_RANK * tasks + LOCAL_RANK))
  [ -z "$JAX_COORDINATOR_ADDRESS" ] || export JAX_LOCAL_DEVICE_IDS="$LOCAL_RANK"
  { "$@" >&3 3>&-; echo $?; } &
  LOCAL_RANK=$((LOCAL_RANK + 1))
done | while read -r status; do [ "$status" = 0 ] || exit "$status"; done
