"""generate.py SEED: prints a program that leaks at the end of random chains of calls.

For each leak the program prints a line of JSON with what Python's own traceback says of it.
"""
import random
import sys

PRELUDE = '''\
import _thread, asyncio, contextlib, functools, gc, importlib, json, mmap, os, sys, threading
import time, traceback
kept = []
def stack():
    return [[f.name, f.filename, f.lineno] for f in reversed(traceback.extract_stack()[:-1])]
def keep(kind, thing, frames):
    kept.append(thing)
    fd = thing if kind == "fds" else None
    os.write(1, json.dumps({"kind": kind, "fd": fd, "frames": frames[:64]}).encode() + b"\\n")
def decorated(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper
def join(thread):
    "Thread.join() returns before the kernel's thread has ended."
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.001)
def finish(coroutine):
    with contextlib.suppress(StopIteration):
        coroutine.send(None)
'''

LEAKS = 4 * ['keep("fds", os.open("/etc/passwd", 0), stack())'] + [
    'keep("fds", os.dup(0), stack())',
    'keep("threads", _thread.start_new_thread(time.sleep, (99,)), stack())',
    'keep("procs", os.posix_spawn("/bin/sleep", ["sleep", "99"], {}), stack())',
]
# Made only once, since the origins of two mappings can fall into one slot.
MAPPING = 'keep("maps", mmap.mmap(-1, 4096), stack())'

# Each defines {f}, which somehow calls {g} once.
LINKS = [
    "def {f}():\n{pad}    {g}()",
    "def {f}():\n    return (\n        0,\n{pad}        {g}(\n        ),\n    )",
    "{f} = lambda: {g}()",
    "@decorated\n@decorated\ndef {f}():\n{pad}    {g}()",
    "def {f}_():\n    yield\n{pad}    yield {g}()\ndef {f}():\n    for _ in {f}_():\n        pass",
    "def {f}_():\n    yield {g}()\ndef {f}__():\n    yield from {f}_()\n"
    "def {f}():\n    list({f}__())",
    "def {f}():\n    [{g}()\n{pad}     for _ in range(1)]",
    "def {f}():\n    {{k: {g}() for k in 'a'}}",
    "def {f}():\n    list(\n{pad}        {g}() for _ in range(1))",
    "async def {f}_():\n{pad}    {g}()\nasync def {f}__():\n    await {f}_()\n"
    "def {f}():\n    finish({f}__())",
    "async def {f}_():\n    await asyncio.sleep(0)\n    yield {g}()\n"
    "async def {f}__():\n    async for _ in {f}_():\n        pass\n"
    "def {f}():\n    if asyncio._get_running_loop():\n        return {g}()\n"
    "    asyncio.run({f}__())",
    "def {f}():\n    t = threading.Thread(target={g})\n    t.start()\n    join(t)",
    "def {f}():\n    exec(compile('\\n' * {n} + '{g}()', '<made {n}>', 'exec'))\n    gc.collect()",
    "def {f}(n={n}):\n    if n:\n        return {f}(n - 1)\n{pad}    {g}()",
    "def {f}(n={n}):\n    list(map({f}, [n - 1])) if n else {g}()",
    "def {f}():\n    sorted([0], key=lambda _: {g}())",
    "class {f}:\n    def __init__(self):\n{pad}        {g}()",
    "class {f}_:\n    @property\n    def p(self):\n        {g}()\ndef {f}():\n    {f}_().p",
    "def {f}():\n    class Body:\n{pad}        {g}()",
    "class {f}:\n    def __del__(self):\n        {g}()\n{f}_ = {f}\n"
    "def {f}():\n    {f}_()",
    "def {f}():\n    try:\n        1 / 0\n    except Exception:\n{pad}        pass\n"
    "    finally:\n        {g}()",
    "@contextlib.contextmanager\ndef {f}_():\n    yield\n    {g}()\n"
    "def {f}():\n    with {f}_():\n{pad}        pass",
    "def {f}():\n    list(os.walk('/nonexistent', onerror=lambda _: {g}()))",
    "def {f}():\n    with open('{f}.py', 'w') as file:\n"
    "        file.write('import __main__\\n__main__.{g}()')\n"
    "    importlib.invalidate_caches()\n    import {f}\n    del sys.modules['{f}']",
    "def é{f}():\n    {g}()\ndef 函{f}():\n    é{f}()\ndef 𠀀{f}():\n    函{f}()\n{f} = 𠀀{f}",
]


def chain(rng, name):
    """It leaks only in its last calls, by which time the bytecode may have been specialised."""
    calls = rng.choice([1, 1, 2, 12])
    leak, times = (MAPPING, 1) if name == "f20" else (rng.choice(LEAKS), 2)
    yield f"def {name}_0():\n    if round_ >= {calls - times}:\n        {leak}"
    depth = rng.randint(1, 6)
    for level in range(1, depth + 1):
        pad = rng.choice(["", "\n", "\n" * 40, "\n" * 300])
        yield rng.choice(LINKS).format(f=f"{name}_{level}", g=f"{name}_{level - 1}", pad=pad,
                                       n=rng.choice([1, 3, 20, 70]))
    yield f"for round_ in range({calls}):\n    {name}_{depth}()"


def main():
    rng = random.Random(int(sys.argv[1]))
    parts = [part for index in range(40) for part in chain(rng, f"f{index}")]
    print(PRELUDE, "sys.setrecursionlimit(5000)", *parts, "os._exit(0)", sep="\n")


main()
