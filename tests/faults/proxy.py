"""A relay in front of Redis that can lose the reply to a script that has run."""

import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler

from examples.servers.process import HOST
from tests.fixtures.logins import Listener

_BATCH_BYTES = 2000  # the worker's other requests are shorter


class LossyProxy(Listener):
    def __init__(self, target_port):
        self.target = HOST, target_port
        self.lose_next_reply = False
        self.lost_replies = 0
        super().__init__(_Relay)


class _Relay(BaseRequestHandler):
    def handle(self):
        proxy, client, doomed = self.server, self.request, False
        with suppress(OSError), socket.create_connection(proxy.target) as redis:
            for end in (client, redis):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                [source, *_], _, _ = select.select([client, redis], [], [])
                if not (data := source.recv(2**20)):
                    return
                if source is client:
                    doomed |= proxy.lose_next_reply and len(data) > _BATCH_BYTES
                    redis.sendall(data)
                elif doomed:
                    proxy.lose_next_reply = False
                    proxy.lost_replies += 1
                    return
                else:
                    client.sendall(data)
