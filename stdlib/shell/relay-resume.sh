# A program that was told to stop has not finished, whatever its status.
[ -z "$is_told" ] || [ "$status" != 0 ] || status=143
