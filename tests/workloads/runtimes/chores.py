"""chores.py [leak]: files, sockets, subprocesses, pools, a loop and timers, all put away."""
import asyncio
import concurrent.futures
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import uuid


async def use_loop():
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    async with server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        await reader.read()
        writer.close()
        await writer.wait_closed()
    child = await asyncio.create_subprocess_exec("echo", stdout=subprocess.PIPE)
    await child.communicate()


def main():
    with tempfile.TemporaryFile("w") as scratch:
        scratch.write(str(uuid.uuid4()))
    database = sqlite3.connect("database")
    database.execute("create table if not exists t (x)")
    database.close()
    subprocess.run(["echo"], capture_output=True, check=True)
    asyncio.run(use_loop())
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        list(threads.map(abs, range(9)))
    pool = multiprocessing.get_context(os.environ.get("START_METHOD", "fork")).Pool(2)
    pool.map(abs, range(9))
    pool.close()
    pool.join()
    multiprocessing.RawValue("i")
    timer = threading.Timer(0.01, int)
    timer.start()
    timer.join()
    if sys.argv[1:]:
        os.open("planted", os.O_WRONLY | os.O_CREAT)


if __name__ == "__main__":
    main()
