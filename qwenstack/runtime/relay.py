"""A local socket whose every connection becomes the input and output of a command."""

import os
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

_BACKLOG = 256


@contextmanager
def relayed(listener: socket.socket, command: Sequence[str], environment: Mapping[str, str]) -> Iterator[None]:
    """Serve a bound socket until the block ends, then close it."""
    env = {**os.environ, **environment}
    running: list[subprocess.Popen[bytes]] = []

    def serve() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    if connection.family == socket.AF_INET:
                        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    running[:] = [relay for relay in running if relay.poll() is None]
                    pipe = connection.fileno()
                    # A session of its own keeps Ctrl-C away, so that cleaning up can still reach the host.
                    running.append(
                        subprocess.Popen(
                            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env, start_new_session=True
                        )
                    )

    with listener:
        listener.listen(_BACKLOG)
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # wakes accept()
            for relay in list(running):
                relay.kill()  # Docker 28 ignores SIGTERM here, and would wait for the connection to end
                relay.wait()
