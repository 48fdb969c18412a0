"""bursar's own peak memory over large reports. SHRINK=10 makes them a tenth of the size."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import BUILD, BURSAR, PATIENCE_S, background, require, row, run, show

SHRINK = int(os.environ.get("SHRINK", 1))
FDS_EACH = 10_000
FORMATS = [word for name in ("json", "junit", "html", "markdown", "trace")
           for word in (f"--{name}", name)]
RUN = [BURSAR, "run", "--user", "root"]


def hoard(leaks):
    return [BUILD / "workloads/hoard", FDS_EACH, 100, leaks // FDS_EACH]


def measure(what, at_most, command, status, *told):
    """The peak is that of the largest process: bursar, since the workloads are small."""
    began = time.monotonic()
    with open("said", "w") as said:
        # A child of this process would inherit its peak.
        ended = subprocess.call(["time", "-q", "-f", "%M", "-o", "peak", *map(str, command)],
                                stdout=said, stderr=said)
    summary = Path("said").read_text()
    require(ended == status and all(part in summary for part in told),
            f"expected status {status} and {told}: {summary[:800]}")
    peak = int(Path("peak").read_text()) / 1024
    show(f"{what}, in {time.monotonic() - began:.0f} s", peak, "MiB", at_most)


def lines_with(path, text):
    with open(path) as lines:
        return sum(text in line for line in lines)


def resident_mib(pid, key="RssAnon"):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def through_agent(leaks):
    shutil.copy(BURSAR, "bursar")
    shutil.copy(hoard(leaks)[0], "hoard")
    os.chmod(".", 0o777)
    place = {**os.environ, "BURSAR_AGENT": os.path.abspath("agent.sock")}
    client = ["setpriv", "--reuid=61001", "--regid=61001", "--clear-groups", "./bursar", "run",
              "--leaks", "--", "./hoard"]
    serve = ["env", f"BURSAR_AGENT={place['BURSAR_AGENT']}", BURSAR, "serve"]
    with background(*serve, ready='"ready"', stop=signal.SIGTERM) as agent:
        run(*client, 1, 1, env=place, status=123)
        before = resident_mib(agent.pid)
        said = run(*client, *hoard(leaks)[1:], env=place, status=123).stderr
        require(f"{leaks:,} found" in said, said[:800])
        give_up = time.monotonic() + PATIENCE_S / 30
        while resident_mib(agent.pid) > before + 2 and time.monotonic() < give_up:
            time.sleep(0.1)
        show(f"the agent's peak, for a client's {leaks:,} leaks",
             resident_mib(agent.pid, "VmHWM"), "MiB", 200)
        show("  its heap afterwards, more than before", resident_mib(agent.pid) - before, "MiB", 4)


@row
def peaks():
    """peak memory over large reports, with every format written"""
    spans, leaks, excused = 100_000 // SHRINK, 1_000_000 // SHRINK, 1_200_000 // SHRINK
    measure(f"{spans:,} spans", 48, [*RUN, *FORMATS, "--", BUILD / "bench/many_spans", spans],
            0, f"{spans:,} ok")
    require(lines_with("json", "::test_case") == lines_with("junit", "::test_case") ==
            lines_with("trace", "::test_case") == spans, "a format lacks some spans")
    measure("  bursar report on that", 48, [BURSAR, "report", "json", "--text", "-", *FORMATS[2:]],
            0, f"{spans:,} ok")
    measure(f"{leaks:,} leaks from 100 stacks", 200,
            [*RUN, "--leaks", *FORMATS, "--", *hoard(leaks)], 123, f"{leaks:,} found",
            f"{leaks // 100:,} fds (device) leaked")
    require(lines_with("json", '"/dev/null"') == leaks, "the JSON lacks some leaks")
    for what, rule in ("path", "path=/dev/null"), ("stack", "function=descend"):
        measure(f"{excused:,} leaks excused by their {what}", 32,
                [*RUN, "--leaks", "--ignore", rule, *FORMATS, "--", *hoard(excused)], 0,
                "bursar: ok", f"none found, {excused:,} excused")
    through_agent(leaks)
