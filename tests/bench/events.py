"""The cost of one event, beside the peers and the floor."""
import contextlib
import re
import signal
import time
from pathlib import Path

from harness import (BUILD, LOADS, PINNED, background, best_of, report, require, row, run, show,
                     under_bursar)

BATCH = 1000
WITH_TRACEFS = ["unshare", "--mount", "--propagation", "private", "sh", "-c",
                'mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug;'
                'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing;'
                'exec "$@"', "sh"]
STACK_FOR_EACH_FD = """
tracepoint:syscalls:sys_exit_openat /pid == cpid && args->ret >= 0/ {
    @opened[pid, (uint64)args->ret] = ustack;
}
tracepoint:syscalls:sys_enter_close /pid == cpid/ { delete(@opened[pid, args->fd]); }
"""
FLOOR = "an empty program on sys_exit"
EVERYTHING = ["--leaks", "--cpu", "1h", "--blocked", "1h", "--max-fds", 10000, "--max-rss", "8G"]


def took(done):
    return float(re.search(r"took (\S+)", done.stdout)[1])


def on_the_floor(measure):
    with background(BUILD / "bench/floor"):
        return measure()


def added_costs(best):
    bare = best.pop("bare")
    show("bare", bare, "ns")
    for name in best:
        show(f"added by {name}", best[name] - bare, "ns")
    return {name: figure - bare for name, figure in best.items()}


@row
def open_():
    """open + close under --leaks"""
    def load(batches):
        return [LOADS, "open", batches]

    def bursar():
        done = run(*PINNED, *under_bursar("--leaks"), *load(200), status=123)
        books = report()
        require(books["fds"]["opened"] > 200 * BATCH, "bursar missed opens")
        require("open_one" in str(books["leaks"]["fds"]), "bursar has no stack for the last fd")
        return took(done)

    def bpftrace():
        done = run(*WITH_TRACEFS, *PINNED, "bpftrace", "-e", STACK_FOR_EACH_FD,
                   "-c", " ".join(map(str, load(200))))
        require(re.search(r"@opened\[\d+, \d+\]: *\n +\S", done.stdout),
                "bpftrace has no stack for the last fd")
        return took(done)

    def valgrind():
        done = run(*PINNED, "valgrind", "--tool=none", "--track-fds=yes", *load(50))
        require("open_one" in done.stderr, "valgrind has no stack for the last fd")
        return took(done)

    def strace():
        done = run(*PINNED, "strace", "-e", "trace=openat,close", *load(5))
        require(done.stderr.count("/dev/null") > 5 * BATCH, "strace missed opens")
        return took(done)

    def bare():
        return took(run(*PINNED, *load(200)))

    added = added_costs(best_of({"bare": bare, FLOOR: lambda: on_the_floor(bare), "bursar": bursar,
                                 "bpftrace": bpftrace, "valgrind": valgrind, "strace": strace}))
    show("open: bursar / bpftrace", added["bursar"] / added["bpftrace"], "x", 1 / 2)
    show("open: bursar / valgrind", added["bursar"] / added["valgrind"], "x", 1 / 12)
    show("open: bursar / strace", added["bursar"] / added["strace"], "x")


def histogram_total(text):
    return sum(map(int, re.findall(r"-> \d+ +: (\d+)", text)))


@row
def switch():
    """a pipe round trip on one CPU: two context switches, everything on"""
    batches = 60
    load = [*PINNED, LOADS, "switch", batches]

    def bursar():
        done = run(*under_bursar(*EVERYTHING), *load)
        waits = sum(bucket["count"] for bucket in report()["starvation"]["histogram"])
        require(waits >= batches * BATCH, "bursar missed switches")
        return took(done)

    def tools():
        with contextlib.ExitStack() as stack:
            def start(tool, ready):
                return stack.enter_context(background(*WITH_TRACEFS, "stdbuf", "-oL", *tool,
                                                      ready=ready, stop=signal.SIGINT))

            timers = [start([tool], "Tracing") for tool in ("runqlat", "cpudist")]
            snoop = start(["opensnoop", "--name", "loads"], "PATH")
            figure = took(run(*load))
            time.sleep(0.2)  # opensnoop polls
        waits, stretches = (histogram_total(timer.said) for timer in timers)
        require(waits >= batches * BATCH, "runqlat missed switches")
        # cpudist lists only the stretches that end in a preemption.
        require(stretches >= batches * BATCH / 10, "cpudist missed switches")
        require("libc.so" in snoop.said, "opensnoop missed opens")
        return figure

    peers = "runqlat + cpudist + opensnoop"
    added = added_costs(best_of({"bare": lambda: took(run(*load)), "bursar": bursar, peers: tools}))
    show(f"switch: bursar / {peers}", added["bursar"] / added[peers], "x", 1 / 2)


def getppid(*prefix):
    return took(run(*prefix, *PINNED, LOADS, "syscall", 1000))


@row
def syscall():
    """getppid() by a member under --track cpu"""
    def bursar():
        figure = getppid(*under_bursar("--track", "cpu"))
        require(report()["cpu_ns"] >= figure * 1000 * BATCH, "bursar missed CPU time")
        return figure

    best = best_of({"bare": getppid, "bursar": bursar})
    show("bare", best["bare"], "ns")
    show("syscall: slower under --track cpu", 100 * (best["bursar"] / best["bare"] - 1), "%", 3)


@row
def outsider():
    """getppid() by a process outside every account"""
    def bursar():
        Path("report.json").unlink(missing_ok=True)
        with background(*under_bursar("--leaks"), LOADS, "hold", 1, 10):
            figure = getppid()
        require(len(report()["leaks"]["fds"]) == 10, "bursar was not following fds")
        return figure

    added = added_costs(best_of({"bare": getppid, FLOOR: lambda: on_the_floor(getppid),
                                 "bursar": bursar}))
    show("outsider: above the floor", added["bursar"] - added[FLOOR], "ns", 10)
