"""Under pytest-asyncio. Only test_leaks_* fail."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import pytest_asyncio

pytestmark = pytest.mark.asyncio
kept = []


@pytest_asyncio.fixture
async def server():
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1") as it:
        yield it.sockets[0].getsockname()


@pytest.mark.parametrize("time", range(2))
async def test_resolves(time):
    await asyncio.get_running_loop().getaddrinfo("127.0.0.1", 80)


async def test_connects(server):
    reader, writer = await asyncio.open_connection(*server)
    await reader.read()
    writer.close()


async def test_child():
    await (await asyncio.create_subprocess_exec("true")).wait()


@pytest.mark.asyncio(**{"loop_scope": "session"} if pytest_asyncio.__version__ > "0.24" else {})
@pytest.mark.parametrize("time", range(2))
async def test_resolves_in_a_wider_loop(time):
    await asyncio.get_running_loop().getaddrinfo("127.0.0.1", 80)


async def test_leaks_server():
    kept.append(await asyncio.start_server(print, "127.0.0.1"))


async def test_leaks_loop():
    kept.append(asyncio.new_event_loop())


async def test_leaks_executor():
    kept.append(ThreadPoolExecutor())
    await asyncio.get_running_loop().run_in_executor(kept[-1], int)
