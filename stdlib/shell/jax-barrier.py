import os
import socket
import sys
import time

place = (os.environ["ACCEL_COORDINATOR"], int(os.environ["ACCEL_PORT"]))
if os.environ["ACCEL_NODE_RANK"] == "0":
    both = socket.has_dualstack_ipv6()
    with socket.create_server(
        ("", place[1]), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both
    ) as server:
        waiting = [server.accept()[0] for _ in range(int(os.environ["ACCEL_NUM_NODES"]) - 1)]
    for peer in waiting:
        peer.send(b"!")
else:
    while True:
        try:
            if socket.create_connection(place).recv(1):
                break
        except OSError:
            time.sleep(1)
os.execvp(sys.argv[2], sys.argv[2:])
