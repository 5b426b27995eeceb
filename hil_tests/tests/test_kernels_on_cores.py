import numpy as np
import pytest

from benchmarks.kernel_cost.builds import kernel_program, run
from benchmarks.shapes import precise_model, random_model
from dutypoint_edge.image import open_image, pack_image
from dutypoint_edge.kernels import Kernel
from dutypoint_gen.rounding import kernel_band
from dutypoint_gen.toolchain import CORES, FIRMWARE_FOLDER
from dutypoint_hil.counting import Call, count_calls, link_functions

DEFAULTS = [("cortex-m4f", Kernel.MIXED), ("cortex-m0", Kernel.FIXED), ("rv32", Kernel.FIXED)]
OTHERS = [("cortex-m4f", Kernel.FLOAT), ("cortex-m4f", Kernel.FIXED), ("cortex-m0", Kernel.FLOAT)]


@pytest.mark.parametrize(("core", "kernel"), DEFAULTS + OTHERS)
@pytest.mark.parametrize("exact", [True, False])
def test_a_core_computes_the_hosts_very_bits(core, kernel, exact):
    model = precise_model(3, units=4)
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (12, 3)) * np.array([1] * 6 + [1e-6, 3, 9, 30, 99, 1e9])[:, None]
    found, _ = run(core, kernel_program(core, model, kernel, exact=exact), "evaluate", x)
    hosts = kernel_band(model, open_image(pack_image(model, kernel)), 0, x)
    assert found.T.tolist() == np.array(hosts).tolist()


@pytest.mark.parametrize(("default", "most"), [*zip(DEFAULTS, [1450, 7400, 4820], strict=True)])
def test_the_papers_network_stays_within_its_instructions(default, most):
    core, kernel = default
    program = kernel_program(core, random_model(), kernel)
    _, costs = run(core, program, "evaluate", np.array([[0.3, -0.4], [-0.9, 0.8]]))
    assert max(cost.instructions for cost in costs) <= most


COMPARING = """
float a, b;
unsigned char said[6];
void compare(void) {
    said[0] = a < b; said[1] = a <= b; said[2] = a > b;
    said[3] = a >= b; said[4] = a == b; said[5] = a != b;
}
"""


@pytest.mark.parametrize("core", ["cortex-m0", "rv32"])
def test_soft_comparisons_follow_each_cores_convention(core, tmp_path):
    assert "soft_float.c" in CORES[core].startup
    (tmp_path / "a.c").write_text(COMPARING)
    program = link_functions(
        core, [tmp_path / "a.c", FIRMWARE_FOLDER / "soft_float.c"], ["compare"]
    )
    values = np.array([-2, -0.0, 0, 1, np.inf, np.nan], np.float32)
    pairs = [(a, b) for a in values for b in values]
    calls = [Call("compare", (), {"a": a.tobytes(), "b": b.tobytes()}, ("said",)) for a, b in pairs]
    for (a, b), cost in zip(pairs, count_calls(core, program, calls), strict=True):
        assert list(cost.reads["said"]) == [a < b, a <= b, a > b, a >= b, a == b, a != b]
