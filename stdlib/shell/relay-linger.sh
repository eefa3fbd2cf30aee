# If a peer is being preempted, its pod must end first, so that the restart is not counted.
[ -n "$is_told" ] || [ "$status" = 0 ] || { echo "accelc: the program ended with $status; waiting ${linger:?} s for its peers" >&2; sleep "$linger" & wait $!; }
