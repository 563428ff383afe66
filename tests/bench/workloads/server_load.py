"""Usage: server_load.py redis|memcached|http PORT KEYS SECONDS

Sends 1,000 requests a second to a server on loopback. They store 1,000 bytes under each of KEYS keys in turn, or under
ever new ones if that is 0. It prints "loaded" once every key has been stored.
"""

import socket
import sys
import time

BATCH = 50
VALUE = b"v" * 1000


def request(protocol: str, key: int) -> bytes:
    if protocol == "redis":
        return b"SET key:%d %s\r\n" % (key, VALUE)
    if protocol == "memcached":
        return b"set key:%d 0 0 %d\r\n%s\r\n" % (key, len(VALUE), VALUE)
    return b"GET /%d HTTP/1.1\r\nHost: localhost\r\n\r\n" % key


def send_batch(protocol: str, port: int, keys: list[int]) -> None:
    with socket.create_connection(("127.0.0.1", port)) as server:
        for key in keys:
            server.sendall(request(protocol, key))
            server.recv(4096)


def main() -> None:
    protocol, port, key_count, seconds = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
    end = time.monotonic() + seconds
    while socket.socket().connect_ex(("127.0.0.1", port)) != 0 and time.monotonic() < end:
        time.sleep(0.1)
    send_batch(protocol, port, list(range(key_count or BATCH)))
    print("loaded", flush=True)
    start, sent = time.monotonic(), 0
    while time.monotonic() < end:
        send_batch(protocol, port, [key % key_count if key_count else key for key in range(sent, sent + BATCH)])
        sent += BATCH
        time.sleep(max(0.0, start + sent / 1000 - time.monotonic()))


if __name__ == "__main__":
    main()
