"""How late one user's budgets fire while another user of the agent reports a million leaks."""
import http.client
import json
import os
import select
import shutil
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from harness import ACT, BURSAR, PATIENCE_S, require, row, show

LEAKER, VICTIM = 61001, 61002
PROCESSES, FDS_EACH = int(os.environ.get("LEAKING_PROCESSES", 100)), 10000
IDLE_SAMPLES = 15
# Each job writes to the FIFO as its budget starts to run out.
BUDGETS = {
    "--blocked": ["--blocked", "100ms", "--", "./act", "mark", "fifo", "hang"],
    "--max-rss": ["--max-rss", "50M", "--", "./act", "allocate", "44", "mark", "fifo",
                  "allocate", "400", "hang"],
}


def job(place, user, niceness, *arguments):
    """This process runs at niceness -15, so that its own waits for a CPU are not measured."""
    return subprocess.Popen(
        ["nice", "-n", str(niceness + 15), "setpriv", f"--reuid={user}", f"--regid={user}",
         "--clear-groups", "./bursar", "run", "--quiet", *arguments],
        cwd=place, env={**os.environ, "BURSAR_AGENT": f"{place}/agent.sock"},
        stderr=subprocess.DEVNULL)


def ms_until_killed(place, fifo, arguments):
    with job(place, VICTIM, -5, *arguments) as client:
        require(select.select([fifo], [], [], PATIENCE_S)[0], "the job did not start")
        start = time.perf_counter()
        try:
            pidfd = os.pidfd_open(int(os.read(fifo, 100)))
            select.select([pidfd], [], [], PATIENCE_S)
            os.close(pidfd)
        except ProcessLookupError:
            pass
        taken = time.perf_counter() - start
    require(client.returncode == 124, f"{arguments} exited {client.returncode}")
    return 1000 * taken


def poll_health(address, figures, stop):
    while not stop.wait(0.02):
        start = time.perf_counter()
        connection = http.client.HTTPConnection(address, timeout=PATIENCE_S)
        try:
            connection.request("GET", "/healthz")
            healthy = connection.getresponse().status == 200
        except OSError:
            healthy = False
        connection.close()
        figures.append(1000 * (time.perf_counter() - start) if healthy else float("inf"))


def sample(place, address, go_on):
    figures = {name: [] for name in [*BUDGETS, "/healthz"]}
    fifo, stop = os.open(place / "fifo", os.O_RDWR), threading.Event()
    poller = threading.Thread(target=poll_health, args=(address, figures["/healthz"], stop))
    poller.start()
    try:
        while go_on(len(figures["--blocked"])):
            for name, arguments in BUDGETS.items():
                figures[name].append(ms_until_killed(place, fifo, arguments))
    finally:
        stop.set()
        poller.join()
        os.close(fifo)
    return figures


def compare(place, address):
    idle = sample(place, address, lambda count: count < IDLE_SAMPLES)
    busy = {name: [] for name in idle}
    while len(busy["--blocked"]) < IDLE_SAMPLES:
        with job(place, LEAKER, 0, "--leaks", "--json", "leaks.json", "--", "./act", "repeat",
                 str(PROCESSES), "[", "fork", "1", "[", "open", str(FDS_EACH), "]", "wait",
                 "]") as leaker:
            for name, figures in sample(place, address, lambda _: leaker.poll() is None).items():
                busy[name] += figures
        require(leaker.returncode == 123, f"the leaking job exited {leaker.returncode}")
    verdicts = map(json.loads, (place / "log").read_text().splitlines())
    found = {entry["leaks"]["fds"] for entry in verdicts if entry.get("uid") == LEAKER}
    require(found == {PROCESSES * FDS_EACH}, f"the agent found {found} leaks")
    for name in BUDGETS:
        usual = statistics.median(idle[name])
        show(f"{name}: until killed on an idle agent, median", usual, "ms")
        show("  the worst on an idle agent is later by", max(idle[name]) - usual, "ms")
        show("  the median beside the leaks is later by", statistics.median(busy[name]) - usual,
             "ms")
        show(f"  the worst of {len(busy[name])} beside the leaks is later by",
             max(busy[name]) - usual, "ms", at_most=20)
    show("/healthz: the worst on an idle agent", max(idle["/healthz"]), "ms")
    show(f"  the worst of {len(busy['/healthz'])} beside the leaks", max(busy["/healthz"]), "ms",
         at_most=50)


@row
def neighbours():
    """One user's budgets while another reports 1,000,000 leaks through the agent"""
    niceness = os.getpriority(os.PRIO_PROCESS, 0)
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
        place = Path(folder)
        os.mkfifo(place / "fifo")
        for path in place, place / "fifo":
            path.chmod(0o777)
        for program in BURSAR, ACT:
            shutil.copy(program, place)
        with subprocess.Popen([place / "bursar", "serve", "--listen", "127.0.0.1:0"], stdout=log,
                              env={**os.environ, "BURSAR_AGENT": f"{place}/agent.sock"}) as agent:
            try:
                os.setpriority(os.PRIO_PROCESS, 0, -15)
                while not (ready := (place / "log").read_text()).endswith("\n"):
                    require(agent.poll() is None, "the agent did not start")
                    time.sleep(0.05)
                compare(place, json.loads(ready)["listen"])
            finally:
                os.setpriority(os.PRIO_PROCESS, 0, niceness)
                agent.send_signal(signal.SIGTERM)
