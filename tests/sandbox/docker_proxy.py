"""Expose the test Docker engine on a loopback port, like a remote engine."""

import os
import socket
from contextlib import suppress
from threading import Thread

ENGINE_SOCKET = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")


class DockerProxy:
    def __init__(self, port=0):
        self.server = socket.create_server(("127.0.0.1", port))
        self.port = self.server.getsockname()[1]
        self.sockets = [self.server]
        Thread(target=self.accept_connections, daemon=True).start()

    def accept_connections(self):
        with suppress(OSError):
            while True:
                client, engine = self.server.accept()[0], socket.socket(socket.AF_UNIX)
                self.sockets += [client, engine]
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                engine.connect(ENGINE_SOCKET)
                for pair in ((client, engine), (engine, client)):
                    Thread(target=self.forward_bytes, args=pair, daemon=True).start()

    def forward_bytes(self, source, target):
        with suppress(OSError):
            while chunk := source.recv(65536):
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    def close(self):
        for connection in self.sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()
