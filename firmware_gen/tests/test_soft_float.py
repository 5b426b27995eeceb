import subprocess
from pathlib import Path

import pytest

from dutypoint_gen.toolchain import FIRMWARE_FOLDER


@pytest.mark.parametrize("flags", [[], ["-D__riscv_div", "-D__riscv_mul"]], ids=["m0", "rv32"])
def test_every_result_has_the_bits_of_this_machines_own(flags, tmp_path):
    source, program = Path(__file__).with_name("soft_float_check.c"), tmp_path / "check"
    subprocess.run(["cc", "-O2", *flags, f"-I{FIRMWARE_FOLDER}", source, "-o", program], check=True)
    done = subprocess.run([program, "3000000"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
