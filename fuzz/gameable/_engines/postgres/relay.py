"""Passes a confined program's connections on to one throwaway database, and to no other.

The scratch server may also hold the real database. So the relay reads the client's side of PostgreSQL's protocol,
which for that reason is not encrypted. Its own connection to the server is, wherever ours would be.
"""

from __future__ import annotations

import asyncio
import socket
import ssl
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from gameable._engines.postgres.address import Address
from gameable._engines.postgres.guard import harm_to_server

_ASKS_FOR_TLS = struct.pack("!I", 80877103)
_ASKS_FOR_GSS = struct.pack("!I", 80877104)
_CANCELS = struct.pack("!I", 80877102)
_OFFERS_SASL = struct.pack("!I", 10)
_BOUND_TO_TLS = b"SCRAM-SHA-256-PLUS\0"
_NO_PRIVILEGE = "42501"


class Observer(Protocol):
    """Sees each message of one connection, by its type and body, before it is passed on."""

    def from_client(self, kind: bytes, body: bytes) -> None: ...

    def from_server(self, kind: bytes, body: bytes) -> None: ...


class _Refused(Exception):
    """The client asked for more than the throwaway database. The text is sent to it."""


@dataclass(frozen=True)
class _Server:
    """The server and the login as libpq has resolved them, from the URL, the environment and its files."""

    host: str
    port: int
    database: str
    user: str
    password: str
    tls: ssl.SSLContext | None

    @classmethod
    def resolve(cls, url: str) -> _Server:
        with closing(Address.parse(url, "the throwaway database").connect()) as connection:
            info = connection.info
            tls = _tls_context(info.get_parameters()) if connection.pgconn.ssl_in_use else None
            return cls(info.host, info.port, info.dbname, info.user, info.password, tls)

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self.host.startswith("/"):
            return await asyncio.open_unix_connection(f"{self.host}/.s.PGSQL.{self.port}")
        reader, writer = await asyncio.open_connection(self.host, self.port)
        if self.tls:
            writer.write(_framed(_ASKS_FOR_TLS))
            await reader.readexactly(1)
            await writer.start_tls(self.tls, server_hostname=self.host)
        return reader, writer


def _tls_context(parameters: dict[str, str]) -> ssl.SSLContext:
    """A context that checks the server as strictly as libpq's `sslmode` does, and shows the same certificate."""
    home = Path.home() / ".postgresql"
    mode = parameters.get("sslmode", "prefer")
    authority = Path(parameters.get("sslrootcert", home / "root.crt"))
    context = ssl.create_default_context(cafile=authority if authority.is_file() else None)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = mode == "verify-full"
    if not mode.startswith("verify") and not authority.is_file():
        context.verify_mode = ssl.CERT_NONE
    certificate = Path(parameters.get("sslcert", home / "postgresql.crt"))
    if certificate.is_file():
        key = parameters.get("sslkey", home / "postgresql.key")
        context.load_cert_chain(certificate, key, parameters.get("sslpassword"))
    return context


@contextmanager
def open_relay(url: str, *, guarded: bool, observer: Callable[[], Observer] | None = None) -> Iterator[Relay]:
    """A relay to the database at `url`. A `guarded` one also refuses SQL that would harm the rest of the server."""
    relay = Relay(_Server.resolve(url), guarded, observer)
    thread = threading.Thread(target=relay.run, daemon=True)
    thread.start()
    try:
        yield relay
    finally:
        relay.stop()
        thread.join()


class Relay:
    """All of its connections are served by one event loop, in the thread that calls `run`."""

    def __init__(self, server: _Server, guarded: bool, observer: Callable[[], Observer] | None) -> None:
        self._server = server
        self._guarded = guarded
        self._observer = observer
        self._loop = asyncio.new_event_loop()
        self._stopped = asyncio.Event()

    def run(self) -> None:
        """Serve until `stop`. Leaving the runner cancels each connection's task, which closes its sockets."""
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stopped.wait())

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopped.set)

    def url(self, port: int) -> str:
        """The URL at which a client finds the database, where the relay listens on that port."""
        server = self._server
        place = Address((("host", "127.0.0.1"), ("port", str(port)), ("dbname", server.database)))
        return place.but(user=server.user, password=server.password).url

    def listen_on_loopback(self) -> int:
        """Listen on a free port of this machine, and give its number."""
        listener = socket.create_server(("127.0.0.1", 0))
        asyncio.run_coroutine_threadsafe(self._accept_all(listener), self._loop)
        return int(listener.getsockname()[1])

    def listen_through(self, channel: socket.socket) -> None:
        """Listen on the socket that a sandbox will send through `channel`, which must outlast the relay."""

        def receive() -> None:
            self._loop.remove_reader(channel)
            for descriptor in socket.recv_fds(channel, 1, 1)[1]:
                asyncio.run_coroutine_threadsafe(self._accept_all(socket.socket(fileno=descriptor)), self._loop)

        self._loop.call_soon_threadsafe(self._loop.add_reader, channel, receive)

    async def _accept_all(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        with listener:
            async with asyncio.TaskGroup() as clients:
                while True:
                    client, _ = await self._loop.sock_accept(listener)
                    clients.create_task(self._serve(client))

    async def _serve(self, accepted: socket.socket) -> None:
        """Serve one client, until it or the server hangs up or it is refused."""
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        requests, client = await asyncio.open_connection(sock=accepted)
        with closing(client), suppress(OSError, EOFError):
            try:
                await self._pass_requests(requests, client)
            except _Refused as refusal:
                fields = f"SFATAL\0VFATAL\0C{_NO_PRIVILEGE}\0M{refusal}\0\0"
                await _send(client, b"E", fields.encode())

    async def _pass_requests(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        while (greeting := await _read_body(requests)) in (_ASKS_FOR_TLS, _ASKS_FOR_GSS):
            client.write(b"N")
        self._check_database(greeting)
        answers, server = await self._server.connect()
        observer = self._observer() if self._observer else None
        answering = asyncio.create_task(_pass_answers(answers, client, observer))
        try:
            await _send(server, b"", greeting)
            while kind := await requests.read(1):
                body = await _read_body(requests)
                self._check_statement(kind, body)
                if observer:
                    observer.from_client(kind, body)
                await _send(server, kind, body)
        finally:
            answering.cancel()
            # Not close(), which waits for the end of a TLS session that the loop may not live to see.
            server.transport.abort()

    def _check_database(self, greeting: bytes) -> None:
        if greeting.startswith(_CANCELS):
            return
        words = greeting[4:].decode(errors="replace").split("\0")
        asked = dict(zip(words[::2], words[1::2], strict=False))
        database = asked.get("database") or asked.get("user")
        if database != self._server.database:
            raise _Refused(f"gameable refused the database {database}: only the one in DATABASE_URL can be reached")

    def _check_statement(self, kind: bytes, body: bytes) -> None:
        # A simple query starts with its SQL. A prepared one has its name first.
        if self._guarded and kind in (b"Q", b"P"):
            sql = body.split(b"\0")[kind == b"P"].decode(errors="replace")
            if harm := harm_to_server(sql, self._server.database):
                raise _Refused(
                    f"gameable refused {harm}, which reaches beyond the throwaway database on a shared server."
                    " Leave out `scratch` to get a private server"
                )


async def _pass_answers(answers: asyncio.StreamReader, client: asyncio.StreamWriter, observer: Observer | None) -> None:
    with closing(client), suppress(OSError, EOFError):
        while kind := await answers.read(1):
            body = await _read_body(answers)
            if kind == b"R" and body.startswith(_OFFERS_SASL):
                # A client without TLS takes this offer for an attack.
                body = body.replace(_BOUND_TO_TLS, b"")
            if observer:
                observer.from_server(kind, body)
            await _send(client, kind, body)


def _framed(body: bytes) -> bytes:
    """The body after its length, which counts its own four bytes."""
    return struct.pack("!I", len(body) + 4) + body


async def _read_body(reader: asyncio.StreamReader) -> bytes:
    length = int.from_bytes(await reader.readexactly(4))
    return await reader.readexactly(max(length - 4, 0))


async def _send(writer: asyncio.StreamWriter, kind: bytes, body: bytes) -> None:
    writer.write(kind + _framed(body))
    await writer.drain()
