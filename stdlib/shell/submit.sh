# Submits a run once, however often this is called. It goes on if the connection breaks.
trap '' HUP PIPE INT
queued() {
  squeue --all --noheader --user="$(id -un)" --states=all --format='%F %o' | grep -F " $folder/" | cut -d' ' -f1 | head -1
}
give_up() {
  rm -f "$folder"/{run.json,accelc.sbatch,job.new} && rmdir "$folder"
  echo "$1"
  exit 1
}
mkdir -p "$(dirname "${folder:?}")" || exit
if said=$(mkdir -m 700 "$folder" 2>&1); then
  said=$({ printf '%s\n' "${ticket:?}" >"$folder/run.json" && printf %s "${text:?}" >"$folder/accelc.sbatch"; } 2>&1) ||
    give_up "$said"
  if said=$(sbatch --parsable --output="$folder/batch.log" --open-mode=append \
    "$folder/accelc.sbatch" 2>&1 >"$folder/job.new"); then
    mv "$folder/job.new" "$folder/job"
  else
    # A controller that answers too late has taken the job all the same.
    id=$(queued 2>/dev/null)
    [ -n "$id" ] || give_up "$said"
    echo "$id" >"$folder/job"
  fi
elif [ ! -d "$folder" ]; then
  echo "$said"
  exit 1
elif [ "$(cat "$folder/run.json" 2>/dev/null)" != "$ticket" ]; then
  echo "$folder belongs to an earlier run"
  exit 1
else
  said=
  for _ in $(seq 15); do
    [ ! -s "$folder/job" ] || break
    id=$(queued) && [ -n "$id" ] && echo "$id" >"$folder/job" && break
    sleep 4
  done
  [ -s "$folder/job" ] || give_up "the connection broke before sbatch had taken the job"
fi
grep -m1 -o '^[0-9]*' "$folder/job"
printf %s "$said"
