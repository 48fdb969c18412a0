"""How each kind of project is built and tested, and how a leak is planted in each language."""

import re
from dataclasses import dataclass
from pathlib import Path


ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Recipe:
    script: str  # for sh; a row's arguments replace the {}
    tests: str = ""  # a glob for the file to plant in, unless the row names one
    needs: str = ""  # "npm" or "conda", for the packages of npm.txt or conda.txt
    spans: bool = False  # whether a leak must fail the test that made it


def first_block(page: str, heading: str) -> str:
    """The first commands below a heading of the manual."""
    text = (ROOT / "docs" / page).read_text()
    match = re.search(rf"^#+ {heading}\n.*?^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    if not match:
        raise SystemExit(f"docs/{page} has no commands under '{heading}'.")
    return match[1].strip()


def guarded(command: str, tests: str = "", needs: str = "") -> Recipe:
    """A command in place of the one at the top of docs/ci.md."""
    bursar = first_block("ci.md", "In CI").split(" -- ")[0]
    return Recipe(f"{bursar} -- sh -e <<'END'\n{command}\nEND", tests, needs)


def documented(
    heading: str, tests: str = "", needs: str = "", before: str = "", spans: bool = False
) -> Recipe:
    return Recipe(f"{before}\n{first_block('recipes.md', heading)}", tests, needs, spans)


PYTHON_TESTS = "**/test*.py"
JAVA_TESTS = "src/test/**/*Test.java"
RUBY_TESTS = "test/**/*test*.rb"
# Upstream's pom.xml asks for versions of plugins that Debian does not have.
DEBIAN_POM = "cp ~/pom.xml ."

RECIPES = {
    "make": guarded("make -j2 {}"),
    "cmake": guarded("cmake -B out {}; make -C out -j2; ctest --test-dir out --no-tests=error"),
    "ninja": guarded("cmake -B out -G Ninja {}; ninja -C out; ninja -C out test"),
    "meson": guarded("meson setup out {}; meson test -C out"),
    "autotools": guarded(
        "if [ ! -e config.status ]; then autoreconf -fi; ./configure {}; fi; make -j2 check"
    ),
    "pytest": guarded("python3 -m pytest {}", PYTHON_TESTS),
    "xdist": guarded("python3 -m pytest -n 2 {}", PYTHON_TESTS),
    "go": guarded("[ -e go.mod ] || go mod init project; go test {} ./...", "*_test.go"),
    "cargo": guarded("rm -f Cargo.lock; cargo test {}", "src/lib.rs"),
    "npx": guarded("npx --offline {}", "test/*.js", "npm"),
    "maven": guarded(DEBIAN_POM + "; mvn -B test {}", JAVA_TESTS),
    "ruby": guarded("ruby -Ilib:test {}", RUBY_TESTS),
    "rspec": guarded("rspec {}", "spec/**/*_spec.rb"),
    "sh": guarded("{}"),

    "docs:pytest": documented(
        "pytest", PYTHON_TESTS, spans=True,
        before='export PYTHONPATH=$PYTHONPATH:~/plugin PYTEST_ADDOPTS="-p pytest_bursar {}"',
    ),
    "docs:go": documented("go test", "*_test.go"),
    "docs:ctest": documented("CTest", spans=True),
    "docs:nextest": documented(
        "cargo-nextest", "src/lib.rs", "conda", before="PATH=~/../conda/bin:$PATH", spans=True
    ),
    "docs:maven": documented("Maven", JAVA_TESTS, before=DEBIAN_POM),
    "docs:npm": documented("npm", "test*.js"),
}

ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "BURSAR_AGENT": "/nonexistent/agent.sock",
    "BURSAR_REQUIRE": "1",
    "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
    "GOPROXY": "off",
    "NODE_PATH": ".",
    "PYTHONPATH": "src:.",
    "RUSTFLAGS": "--cap-lints=warn",
    "npm_config_update_notifier": "false",
}

# Every planted leak is of /dev/null, which runtimes hold too, so a rule that is too wide hides it.
PLANTED_PATH = "/dev/null"
PLANTED_FUNCTION = "planted_leak"
END = r"\Z"
C = """
#include <fcntl.h>
static volatile int planted;
__attribute__((constructor)) static void planted_leak(void) { planted = open("/dev/null", 0); }
"""
PYTHON = """
class TestPlanted(__import__("unittest").TestCase):
    def test_planted_leak(self): __import__("os").open("/dev/null", 0)
"""
GO = """
var _ = planted_leak()
func planted_leak() int { fd, _ := planted.Open("/dev/null", 0, 0); return fd }
"""
RUST = """
#[cfg(test)] extern crate std as planted;
#[test] fn planted_leak() { planted::mem::forget(planted::fs::File::open("/dev/null")); }
"""
JAVA = """
static Object planted;
static { try { planted = new java.io.FileInputStream("/dev/null"); } catch (Exception e) {} }
"""

# By suffix: each text goes in after the first match of its pattern.
PLANTS = {
    ".c": [(END, C)],
    ".cpp": [(END, C)],
    ".py": [(END, PYTHON)],
    ".go": [(r"^package \w+.*", '\nimport planted "syscall"'), (END, GO)],
    ".rs": [(END, RUST)],
    ".java": [(r"^public (final )?class [^{]*\{", JAVA)],
    ".js": [(END, '\n;process.getBuiltinModule("fs").openSync("/dev/null");\n')],
    ".rb": [(r"\A", 'IO.sysopen("/dev/null")\n')],
}
SHELL_PLANT = [(r"\A(#!.*\n)?", "exec 7</dev/null\n")]

# The languages in which a leak's stack has the program's own functions.
NAMES_FUNCTIONS = {".c", ".cpp", ".py", ".go", ".rs"}


def plant(file: Path) -> None:
    text = file.read_text(encoding="latin-1")
    for pattern, addition in PLANTS.get(file.suffix, SHELL_PLANT):
        match = re.search(pattern, text, re.MULTILINE)
        if not match:
            raise ValueError(f"{file.name} has no place for a leak: nothing matches {pattern}")
        text = text[:match.end()] + addition + text[match.end():]
    file.write_text(text, encoding="latin-1")
