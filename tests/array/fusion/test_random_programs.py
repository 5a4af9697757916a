"""Random programs give NumPy's values, and the same bits with fusion as without."""

from dataclasses import replace

import numpy as np
import pytest
from program_runners import Device
from random_programs import KINDS, generate, varied

# A solver takes longer to compile than all the rest.
EVERY_KIND = {kind: 1 for kind in KINDS if kind != "solve"} | {"overlap": 3}
CHAINS = {"chain": 3, "rebind": 1, "in_place": 1, "overlap": 1, "reduce": 1, "rounded": 1}


@pytest.fixture
def builds_quickly(device):
    """Each statement costs several kernel builds."""
    return "Intel" in device.platform.name


def test_every_kind_of_statement(device, builds_quickly):
    statements = sum(EVERY_KIND.values()) if builds_quickly else 7
    generate(0, statements, fp64=device.has_fp64, kinds=EVERY_KIND).check()


def test_rounding_on_several_threads(device, builds_quickly, small):
    options = {"fp64": device.has_fp64, "inexact": True, "threads": 1 if small else 3}
    generate(1, 8 if builds_quickly else 3, kinds=CHAINS, **options).check()


@pytest.mark.thorough
@pytest.mark.parametrize("seed", [3, 4, 6])
def test_longer_programs(seed, builds_quickly):
    if not builds_quickly:
        pytest.skip("needs a driver that builds quickly")
    varied(seed, 30).check()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_can_be_drawn(kind):
    """A kind whose draws were all refused would go untested in silence."""
    assert kind in generate(2, 9, kinds={"chain": 2, kind: 1}).kinds


def test_a_seed_gives_one_program():
    assert generate(5, 10) == generate(5, 10) != generate(6, 10)


@pytest.mark.parametrize(
    ("first_wrong", "message"), [(0, "against NumPy"), (1, "against the unfused one")]
)
def test_one_wrong_bit_fails_with_a_script_that_shows_it(monkeypatch, first_wrong, message):
    runs, honest = [], Device.run

    def run(self, program):
        results = honest(self, program)
        if len(runs) >= first_wrong:
            results[0][1].view(np.uint32)[0, 0] ^= 1
        runs.append(self)
        return results

    monkeypatch.setattr(Device, "run", run)
    monkeypatch.syspath_prepend(".")  # so that the script's change to the path is undone
    program = replace(generate(0, 0, fp64=False), body=("v0 += v1",))
    with pytest.raises(AssertionError, match=message) as failure:
        program.check()
    runs.clear()
    text = str(failure.value)
    with pytest.raises(AssertionError, match=message):
        exec(text[text.index("# seed 0") :], {})
