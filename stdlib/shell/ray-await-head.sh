# `ray health-check` would wait for a head that is gone, and hold the chips for all of the grace.
knock='import socket, sys; socket.create_connection(sys.argv[1].rsplit(":", 1), 5)'
while python3 -c "$knock" "$RAY_ADDRESS" 2>/dev/null; do sleep 2; done
