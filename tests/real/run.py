"""Builds and tests other people's projects under the commands of docs/ci.md and docs/recipes.md.

Each project runs twice. As it comes, it must raise no alarm but those of real-leaks.txt. With a
leak planted in its tests, that leak must be the only one more. Prints TAP.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import fetch
import recipes
from recipes import RECIPES, ROOT

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
CACHE = BUILD / "real/cache"
LOGS = BUILD / "real/logs"

Leak = dict[str, Any]


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Project:
    short: bool
    name: str
    recipe: str
    tests: str
    arguments: str


def rows(file: str, columns: int) -> list[list[str]]:
    """A table's rows. The last column is the rest of the line, and may be empty."""
    lines = (HERE / file).read_text().splitlines()
    return [
        (line.split(maxsplit=columns - 1) + [""])[:columns]
        for line in lines if line.strip() and not line.startswith("#")
    ]


def read_projects() -> list[Project]:
    return [
        Project(name.startswith("*"), name.lstrip("*"), recipe,
                RECIPES[recipe].tests if tests == "-" else tests, arguments)
        for name, recipe, tests, arguments in rows("projects.txt", 4)
    ]


def account(project: Project, home: Path, stage: str) -> tuple[int, dict[str, Any]]:
    """Runs the project's recipe, and returns its status and the report."""
    report = home / f"{stage}.json"
    script = RECIPES[project.recipe].script.replace("{}", project.arguments)
    script = script.replace("bursar run ", f"bursar run --json {report} ")
    environment = recipes.ENVIRONMENT | {
        "HOME": str(home), "TMPDIR": f"{home}/tmp", "MAVEN_OPTS": f"-Duser.home={home}",
        "PATH": f"{home.parent}/bin:/usr/local/bin:/usr/bin:/bin",
    }
    with log_of(project, stage).open("w") as log:
        status = subprocess.call(
            [HERE / "isolate", home.parent / "sudoers", "sh", "-ec", script], env=environment,
            cwd=home / "source", stdin=subprocess.DEVNULL, stdout=log, stderr=log,
        )
    if not report.exists():
        raise failed(project, stage, status)
    shutil.copy(report, log_of(project, stage).with_suffix(".json"))
    return status, json.loads(report.read_text())


def log_of(project: Project, stage: str) -> Path:
    return LOGS / f"{project.name}.{stage}.log"


def failed(project: Project, stage: str, status: int) -> Failure:
    log = log_of(project, stage)
    tail = log.read_text(errors="replace").splitlines()[-40:]
    return Failure(f"status {status}; the end of {log}:", *tail)


def leaks_of(project: Project, home: Path, stage: str) -> list[Leak]:
    """The leaks of a run and of its spans. Any other alarm is a Failure."""
    status, report = account(project, home, stage)
    spans = report.get("spans") or []
    leaks = [
        leak for part in [report, *spans] for kind in ("fds", "threads", "procs", "maps")
        for leak in (part.get("leaks") or {}).get(kind) or []
    ]
    verdicts = {span["verdict"] for span in spans}
    # A span's leak fails its test, and the status is then the test runner's.
    as_expected = status != 0 if "leak" in verdicts else status == (123 if leaks else 0)
    if not as_expected or verdicts - {"ok", "leak"}:
        raise failed(project, stage, status)
    if stage == "planted" and RECIPES[project.recipe].spans and "leak" not in verdicts:
        raise Failure("the planted leak did not fail a test")
    return leaks


def describe(leak: Leak) -> str:
    """One line, which the patterns of real-leaks.txt match: `PROGRAM WHAT < FRAME... (fd N)`."""
    what = re.sub(r":\[\d+\]", "", leak.get("path") or leak.get("state") or "thread")
    frames = [
        frame["function"]
        + (f" {Path(frame['file']).name}:{frame['line']}" if frame.get("line") else "")
        for frame in leak.get("stack") or []
        if frame.get("function") and frame.get("kind") != "interpreter"
        and not (frame.get("module") or "").endswith("libc.so.6")
    ]
    number = f" (fd {leak['fd']})" if "fd" in leak else ""
    return " < ".join([f"{leak.get('comm')} {what}", *frames]) + number


def unexplained(project: Project, leaks: list[Leak]) -> list[str]:
    """The leaks that real-leaks.txt does not list."""
    lines = sorted({describe(leak) for leak in leaks})
    for name, pattern in rows("real-leaks.txt", 2):
        if name.lstrip("?") != project.name:
            continue
        others = [line for line in lines if not fnmatchcase(line, pattern)]
        if others == lines and not name.startswith("?"):
            raise Failure(f"a real leak was not reported: {pattern}")
        lines = others
    return lines


def check_healthy(project: Project, home: Path) -> None:
    if alarms := unexplained(project, leaks_of(project, home, "healthy")):
        raise Failure("alarms:", *alarms)


def check_planted(project: Project, home: Path) -> None:
    files = sorted((home / "source").glob(project.tests))
    if not files:
        raise Failure(f"no file matches {project.tests}")
    recipes.plant(files[0])
    function = recipes.PLANTED_FUNCTION if files[0].suffix in recipes.NAMES_FUNCTIONS else ""
    alarms = unexplained(project, leaks_of(project, home, "planted"))
    if not alarms:
        raise Failure(f"the leak planted in {files[0].name} was not reported")
    if others := [a for a in alarms if not fnmatchcase(a, f"* {recipes.PLANTED_PATH}*{function}*")]:
        raise Failure("alarms beside the planted leak:", *others)


def check(project: Project, scratch: Path) -> tuple[str, ...]:
    """Returns what went wrong, if anything did."""
    home = scratch / project.name
    shutil.copytree(HERE / "home", home)
    shutil.copytree(ROOT / "user/adapters/pytest", home / "plugin")
    shutil.copy(ROOT / "tests/workloads/jvm/maven/pom.xml", home)
    (home / "tmp").mkdir()
    try:
        fetch.unpack_source(CACHE, project.name, home / "source")
        subprocess.run(["chown", "-hR", "nobody:", home], check=True)
        check_healthy(project, home)
        check_planted(project, home)
    except (Failure, ValueError, subprocess.CalledProcessError) as failure:
        return tuple(map(str, failure.args))
    finally:
        shutil.rmtree(home)
    return ()


def furnish(scratch: Path, needs: set[str]) -> None:
    """Puts what the projects share where `nobody` can read it."""
    scratch.chmod(0o755)
    (scratch / "bin").mkdir()
    bursar = shutil.copy(BUILD / "bursar", scratch / "bin")
    (scratch / "sudoers").write_text(
        "Defaults !fqdn, !syslog, !pam_session, !pam_acct_mgmt\n"
        f"nobody ALL=(root) NOPASSWD: {bursar} sudo-helper*\n"
    )
    if "npm" in needs:
        fetch.install_npm(CACHE, [row[0] for row in rows("npm.txt", 1)], scratch)
    if "conda" in needs:
        fetch.install_conda([row[0] for row in rows("conda.txt", 1)], scratch / "conda")


def check_all(projects: list[Project], jobs: int) -> bool:
    for folder in CACHE, LOGS:
        folder.mkdir(parents=True, exist_ok=True)
    fetch.download_sources(CACHE, [project.name for project in projects])
    passed = True
    with tempfile.TemporaryDirectory(prefix="bursar-real-") as name:
        scratch = Path(name)
        furnish(scratch, {RECIPES[project.recipe].needs for project in projects})
        print(f"1..{len(projects)}", flush=True)
        with ThreadPoolExecutor(jobs) as pool:
            results = pool.map(lambda project: check(project, scratch), projects)
            for number, (project, faults) in enumerate(zip(projects, results), 1):
                print(f"{'not ok' if faults else 'ok'} {number} {project.name} ({project.recipe})",
                      *(f"# {line[:400]}" for line in faults[:50]), sep="\n", flush=True)
                passed &= not faults
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="only the rows marked with *")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="projects at a time")
    parser.add_argument("names", nargs="*", help="projects or recipes; all if there are none")
    options = parser.parse_args()
    projects = [project for project in read_projects() if project.short or not options.short]
    if unknown := set(options.names) - {word for p in projects for word in (p.name, p.recipe)}:
        parser.error(f"not in projects.txt: {', '.join(sorted(unknown))}")
    if options.names:
        projects = [p for p in projects if {p.name, p.recipe} & set(options.names)]
    if os.geteuid():
        print("1..1\nok 1 real projects # skip needs root")
        return 0
    return 0 if check_all(projects, options.jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
