"""A RESP server that misbehaves on cue, for the faults that a real one will not produce."""

import contextlib
import socket
import threading

from bench_driving import PATIENCE


class Peer:
    """One accepted connection."""

    def __init__(self, connection):
        self.connection = connection
        self.reader = connection.makefile("rb")
        self.send = connection.sendall

    def requests(self):
        """Yields each command's words until the client leaves."""
        while header := self.reader.readline():
            yield [self.reader.read(int(self.reader.readline()[1:]) + 2)[:-2] for _ in range(int(header[1:]))]

    def batches(self, size):
        """Yields once for every `size` commands, and answers the PING of set-up itself."""
        waiting = 0
        for words in self.requests():
            if words == [b"PING"]:
                self.send(b"+PONG\r\n")
            elif (waiting := waiting + 1) % size == 0:
                yield


class Scripted:
    """Runs `script(peer)` in a thread for each connection, after `wrap(connection)` if that is given."""

    def __init__(self, script, wrap=None):
        self.script, self.wrap = script, wrap
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.flags = f"-p {self.listener.getsockname()[1]}"
        self.acceptor = threading.Thread(target=self._accept)
        self.acceptor.start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self.listener.accept()[0],), daemon=True).start()

    def _serve(self, connection):
        connection.settimeout(PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The client is free to hang up on a server like this.
        with contextlib.suppress(OSError), connection, self.wrap(connection) if self.wrap else connection as stream:
            peer = Peer(stream)
            with peer.reader:
                self.script(peer)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.acceptor.join()
        self.listener.close()


def answering(reply, batch=1):
    def script(peer):
        for _ in peer.batches(batch):
            peer.send(reply)

    return script
