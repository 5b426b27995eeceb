"""The product as a user gets it: installed outside the checkout, without the firmware extra."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

# These tests need git and a package registry.
pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def tracked(folder):
    return run("git", "ls-files", cwd=folder).splitlines()


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("clone")
    for name in tracked(ROOT):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone):
    run(sys.executable, "-m", "build", cwd=clone)  # an sdist, and the wheel from that
    (built,) = clone.glob("dist/*.whl")
    return built


def test_the_wheel_holds_the_packages_files_and_nothing_else(clone, wheel):
    paths = [name.split("/", 1)[-1] for name in tracked(clone)]
    expected = {path for path in paths if path.startswith("dutypoint")}
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert expected <= held
    (extra,) = held - expected
    assert extra.startswith("dutypoint_edge/_native.")


def test_the_main_job_runs_from_a_wheel_and_from_a_git_url(clone, wheel, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "venv", with_pip=True)
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": tmp_path / "venv"}))
    pip = (scripts / "python", "-m", "pip")

    for name, source in {"wheel": wheel, "git": f"git+{clone.as_uri()}"}.items():
        folder = tmp_path / name
        folder.mkdir()

        def dutypoint(line, folder=folder):
            return run(scripts / "dutypoint", *line.split(), cwd=folder)

        run(*pip, "install", "--no-compile", "-c", clone / "constraints.txt", source, cwd=folder)
        told = dutypoint("demo")
        assert "speed_gain" in told
        assert "For the emulator: pip install" in told
        dutypoint("simulate screw-pump -o log.csv")
        dutypoint("fit log.csv --inputs dp,speed --outputs torque,flow -o m.dpt")
        dutypoint("check m.dpt log.csv -o verdicts.csv --report report.html")
        dutypoint("export m.dpt --onnx m.onnx")
        dutypoint("export m.dpt --c library")
        assert ",healthy," in (folder / "verdicts.csv").read_text(encoding="utf-8")
        assert list(folder.glob("library/src/*.c"))
        run(*pip, "uninstall", "--yes", "dutypoint", cwd=folder)
