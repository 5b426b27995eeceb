"""Gather all that an offline Raspberry Pi needs, on a laptop that has the internet.

    python edge_runtime/deploy/wheelhouse.py wheelhouse --bits 64

It needs a C compiler, and the packages ziglang, wheel and cffi. The C monitor is cross-compiled, so
the Pi needs no compiler.
"""

import argparse
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
# 32-bit Raspberry Pi OS is built for ARMv6, and names itself after whichever kernel it runs on.
TARGETS = {
    64: (["-target", "aarch64-linux-gnu.2.28"], "linux_aarch64"),
    32: (
        ["-target", "arm-linux-gnueabihf.2.28", "-mcpu=arm1176jzf_s"],
        "linux_armv6l.linux_armv7l.linux_armv8l",
    ),
}
# The laptop's own pyconfig.h describes the laptop. This is all that the stable ABI takes from it.
PYCONFIG = """
#define SIZEOF_INT __SIZEOF_INT__
#define SIZEOF_LONG __SIZEOF_LONG__
#define SIZEOF_LONG_LONG __SIZEOF_LONG_LONG__
#define SIZEOF_SIZE_T __SIZEOF_SIZE_T__
#define SIZEOF_VOID_P __SIZEOF_POINTER__
#define SIZEOF_WCHAR_T __SIZEOF_WCHAR_T__
#define HAVE_SSIZE_T 1
#define HAVE_SYS_TYPES_H 1
#define HAVE_UNISTD_H 1
#define HAVE_WCHAR_H 1
"""


def run(module: str, *words: object) -> None:
    if subprocess.run([sys.executable, "-m", module, *map(str, words)], check=False).returncode:
        sys.exit(f"Error: {module} failed; its own message is above.")


def compile_monitor(bits: int, scratch: Path, into: Path) -> None:
    source, headers = scratch / "_native.c", scratch / "include"
    runpy.run_path(str(PROJECT / "build_native.py"))["builder"].emit_c_code(str(source))
    shutil.copytree(sysconfig.get_path("include"), headers)
    (headers / "pyconfig.h").write_text(PYCONFIG, encoding="ascii")
    flags = ["-shared", "-s", "-O3", "-ffp-contract=off", "-DNDEBUG", "-DPy_LIMITED_API=0x030B0000"]
    folders = [f"-I{headers}", f"-I{PROJECT / 'dutypoint_edge' / 'c'}"]
    run("ziglang", "cc", *TARGETS[bits][0], *flags, *folders, source, "-o", into)


def build_wheel(bits: int, house: Path) -> None:
    """The laptop's own wheel, with the Pi's monitor in place of the laptop's."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        leftovers = shutil.ignore_patterns("build", "*.egg-info", "tests")
        source = shutil.copytree(PROJECT, scratch / "source", ignore=leftovers)
        run("pip", "wheel", "--quiet", "--no-deps", "-w", scratch / "own", source)
        run("wheel", "unpack", "-d", scratch / "open", *scratch.glob("own/*.whl"))
        (native,) = scratch.glob("open/*/dutypoint_edge/_native.*")
        native.unlink()
        compile_monitor(bits, scratch, native.with_name("_native.abi3.so"))
        run("wheel", "pack", "-d", scratch, native.parents[1])
        run("wheel", "tags", "--remove", "--platform-tag", TARGETS[bits][1], *scratch.glob("*.whl"))
        shutil.copy(next(scratch.glob("*.whl")), house)


def download_dependencies(bits: int, python: str, house: Path) -> None:
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    # cffi publishes no 32-bit ARM wheel, so there the system's own is used.
    wanted = [name for name in project["dependencies"] if bits == 64 or not name.startswith("cffi")]
    platform = "manylinux2014_aarch64" if bits == 64 else "linux_armv7l"
    target = ["--only-binary=:all:", "--platform", platform, "--python-version", python]
    run("pip", "download", "--quiet", "-d", house, *target, *wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new folder to fill")
    parser.add_argument("--bits", type=int, choices=TARGETS, required=True, help="getconf LONG_BIT")
    parser.add_argument("--python", default="3.11", help="the Pi's python3 (default: %(default)s)")
    asked = parser.parse_args()
    if any(asked.folder.glob("*")):
        parser.error(f"{asked.folder} is not empty. Name a new folder.")
    asked.folder.mkdir(parents=True, exist_ok=True)
    build_wheel(asked.bits, asked.folder)
    download_dependencies(asked.bits, asked.python, asked.folder)
    for name in ("dutypoint-edge.service", "install.sh"):
        text = (PROJECT / "deploy" / name).read_text(encoding="utf-8")
        # Git on Windows checks them out with CRLF, which the Pi's shell cannot run.
        (asked.folder / name).write_text(text, encoding="utf-8", newline="\n")
    print(f"Copy {asked.folder} to the Pi, and there run: sudo sh {asked.folder.name}/install.sh")


if __name__ == "__main__":
    main()
