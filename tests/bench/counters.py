"""What bytes and faults cost, by the kernel's own timing of each program."""
import contextlib
import ctypes
import json
import os
import re
from pathlib import Path

from harness import (BUILD, LOADS, PINNED, ROOT, ROUNDS, background, report, require, row, run,
                     show, under_bursar)

SCRIBE = BUILD / "workloads/scribe"
MIB = 2 ** 20


@contextlib.contextmanager
def programs_timed():
    """The kernel times all BPF programs for as long as this fd is open."""
    fd = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    require(fd >= 0, "the kernel does not time BPF programs")
    try:
        yield
    finally:
        os.close(fd)


def programs_after(options, command):
    """Runs the command under bursar, and gives each of its programs' total time and runs."""
    with programs_timed(), background(*under_bursar(*options), "sh", "-c",
                                      '"$@" >/dev/null && echo ready && cat', "sh", *command,
                                      ready="ready") as bursar:
        ids = {number for info in Path(f"/proc/{bursar.pid}/fdinfo").iterdir()
               for number in re.findall(r"prog_id:\s*(\d+)", info.read_text())}
        programs = json.loads(run("bpftool", "--json", "prog", "show").stdout)
    return {it["name"]: (it["run_time_ns"], it["run_cnt"])
            for it in programs if str(it["id"]) in ids and "run_cnt" in it}


def ns_per_run(options, command, name):
    totals = (programs_after(options, command)[name] for _ in range(ROUNDS))
    return min(ns / runs for ns, runs in totals)


def mib_past_limit(*steps):
    run(*under_bursar("--max-write", "100M"), SCRIBE, *steps, status=124)
    Path("out").unlink()
    return report()["counters"]["storage_written_bytes"] / MIB - 100


@row
def counters():
    """the cost of bytes and faults, of --max-write, and of files in memory under --max-rss"""
    compiler = [*PINNED, "gcc", "-O2", "-g", "-c", "-D_GNU_SOURCE", f"-I{ROOT}/user",
                *sorted(ROOT.glob("user/base/*.c"))]
    spans = "begin it cpu=1m allocate 1 open /dev/zero read 1 open out write 1 end".split() * 20
    booking_ns = ns_per_run([], [SCRIBE, *spans], "count_thread")
    show("booking one task's counters", booking_ns, "ns")

    switches_ns, _ = programs_after([], compiler)["on_switch"]
    books = report()
    require(books["counters"]["minor_faults"] > 10000, "bursar missed faults")
    tasks = books["procs"]["created"] + books["threads"]["created"]
    show("a compile: one booking for each task, per million of CPU",
         1e6 * tasks * booking_ns / books["cpu_ns"], "ppm", 3000)
    show("a compile: all of on_switch, which does that booking",
         100 * switches_ns / books["cpu_ns"], "%")

    round_trips = [*PINNED, LOADS, "switch", 30]
    show("a pipe round trip: on_switch, each run", ns_per_run([], round_trips, "on_switch"), "ns")
    for option, name in [("--max-rss", "memory_file_used"), ("--max-write", "write_begins"),
                         ("--max-write", "write_ended")]:
        show(f"{option}: {name}, each run", ns_per_run([option, "8G"], round_trips, name), "ns")
    for what, steps in [("write()", "open out write"), ("a mapping", "open out map"),
                        ("direct I/O", "direct out write")]:
        show(f"written past --max-write 100M by {what}",
             max(mib_past_limit(*steps.split(), 400) for _ in range(ROUNDS)), "MiB")
