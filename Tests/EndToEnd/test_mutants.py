"""`make mutants` is too slow to run on every change, so this checks that its patterns match."""

import runpy

import pytest

from harness import ROOT

SCRIPT = runpy.run_path(str(ROOT / "Tests/Simulation/mutants/run.py"))


@pytest.mark.parametrize("mutant", SCRIPT["MUTANTS"], ids=lambda mutant: mutant.fault)
def test_a_mutant_matches_exactly_one_place_and_changes_it(mutant):
    assert SCRIPT["mutate"](mutant) != (ROOT / "Sources" / mutant.file).read_text()
