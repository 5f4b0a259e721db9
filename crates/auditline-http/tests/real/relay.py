"""A TCP relay that breaks a response stream after its first progress notification."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

PROGRESS_EVENT = re.compile(rb"notifications/progress.*\n\n")


@asynccontextmanager
async def start_relay(url: str, disconnect: asyncio.Event) -> AsyncIterator[str]:
    """Yields the relay's URL.

    At the first progress notification, the relay closes its connection to `url`. It closes the
    client's connection when `disconnect` is set.
    """
    target = urlsplit(url)
    connections: list[asyncio.Task[None]] = []

    async def forward_requests(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data.replace(address.encode(), target.netloc.encode()))
        writer.close()

    async def relay_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        server_reader, server_writer = await asyncio.open_connection(target.hostname, target.port)
        requests = asyncio.create_task(forward_requests(reader, server_writer))
        received = b""
        try:
            while data := await server_reader.read(1 << 16):
                offset, received = len(received), received + data
                if not disconnect.is_set() and (event := PROGRESS_EVENT.search(received)):
                    writer.write(received[offset : event.end()])
                    server_writer.close()
                    await disconnect.wait()
                    break
                writer.write(data)
        except ConnectionError:
            pass
        finally:
            requests.cancel()
            server_writer.close()
            writer.close()

    def accept_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.append(asyncio.create_task(relay_connection(reader, writer)))

    server = await asyncio.start_server(accept_connection, "127.0.0.1", 0)
    address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield f"http://{address}{target.path}"
    finally:
        server.close()
        for connection in connections:
            connection.cancel()
