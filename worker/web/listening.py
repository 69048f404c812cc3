"""The listening socket of a web server, opened early so that a port in use gives a clear error."""

import socket
from collections.abc import Callable

from features.errors import FlaglineError


def listen(host: str, port: int, check: Callable[[str], None] = lambda _: None) -> socket.socket:
    """`check` may refuse the address that the host's name stands for."""
    try:
        # The lowest family is IPv4, which is where clients look for "localhost" too.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        check(str(address[0]))
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise FlaglineError(
            f"cannot listen on {host}, port {port} ({error}); choose another with --host or --port"
        ) from None
