# Runs each script that arrives whole: its length on a line, and then its text in base64.
{
  set +eu
  unset "${!SQUEUE_@}" "${!SCANCEL_@}"
  printf '\n%s 0\n' "${mark:?}"
  while read -r length && script=$(head -c "$length") && [ "${#script}" = "$length" ]; do
    (eval "$(printf %s "$script" | base64 -d)") </dev/null 2>&1
    printf '\n%s %s\n' "$mark" "$?"
  done
  exit
}
