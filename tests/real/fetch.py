"""Downloads the projects and their test runners, once, into a cache."""

import subprocess
from pathlib import Path

# The lines in real-leaks.txt are those of this release's sources.
RELEASE = "bookworm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def source_lists(folder: Path) -> list[str]:
    """Fetches the index of sources from this machine's Debian mirror. Returns apt's options."""
    mirrors = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"], text=True
    ).split()
    if not mirrors:
        raise SystemExit("apt knows no Debian mirror: run 'sudo make deps' on Debian.")
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    sources = folder / "sources.list"
    sources.write_text(f"deb-src [signed-by={KEYRING}] {max(mirrors)} {RELEASE} main\n")
    options = [
        f"-oDir::Etc::SourceList={sources}", "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}",
        "-oAPT::Sandbox::User=root", "-oAcquire::Retries=3", "-qq",
    ]
    subprocess.run(["apt-get", *options, "update"], check=True)
    return options


def download_sources(cache: Path, names: list[str]) -> None:
    missing = [name for name in names if not (cache / f"{name}.done").exists()]
    if not missing:
        return
    subprocess.run(
        ["apt-get", *source_lists(cache / "apt"), "source", "--only-source", "--download-only",
         *missing],
        cwd=cache, stdout=subprocess.DEVNULL, check=True,
    )
    for name in missing:
        (cache / f"{name}.done").touch()


def unpack_source(cache: Path, name: str, folder: Path) -> None:
    """Unpacks a source package, with Debian's patches. apt has checked its files."""
    subprocess.run(
        ["dpkg-source", "-q", "--no-check", "--no-copy", "-x", max(cache.glob(f"{name}_*.dsc")),
         folder],
        stdout=subprocess.DEVNULL, check=True,
    )


def install_npm(cache: Path, packages: list[str], folder: Path) -> None:
    """Gives the projects below the folder a node_modules with the packages."""
    if not all((cache / "node_modules" / package).exists() for package in packages):
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", cache,
             *packages],
            check=True,
        )
    subprocess.run(["cp", "-a", cache / "node_modules", folder], check=True)


def install_conda(packages: list[str], folder: Path) -> None:
    """micromamba keeps a cache of its own."""
    subprocess.run(
        ["micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--channel", "conda-forge",
         *packages],
        stdout=subprocess.DEVNULL, check=True,
    )
