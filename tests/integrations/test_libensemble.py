"""Restarts of the real libEnsemble from its history."""

import pytest
from gest_api.vocs import VOCS, ContinuousVariable
from libensemble import Ensemble
from libensemble.alloc_funcs.start_only_persistent import only_persistent_gens
from libensemble.specs import AllocSpecs, ExitCriteria, GenSpecs, LibeSpecs, SimSpecs
from numpy.lib.recfunctions import repack_fields

from sondage.integrations.gest import Generator

PROBLEM = VOCS(variables={"x": [-2, 2]}, objectives={"f": "MAXIMIZE"})


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ramp(point):
    """Truly zero on the left."""
    return {"f": max(point["x"] + 1, 0)}


def run(generator, history=None, final_gen_send=True, **options):
    """Six evaluations in batches of four, which leaves points that were never evaluated."""
    vocs = generator.vocs
    return Ensemble(
        gen_specs=GenSpecs(generator=generator, vocs=vocs, batch_size=4, **options),
        sim_specs=SimSpecs(simulator=ramp, vocs=vocs),
        alloc_specs=AllocSpecs(alloc_f=only_persistent_gens),
        libE_specs=LibeSpecs(
            comms="threads", nworkers=2, gen_on_manager=True, final_gen_send=final_gen_send
        ),
        exit_criteria=ExitCriteria(sim_max=6),
        H0=history,
    ).run()[0]


def assert_mirrored(generator, history):
    """Each evaluation is one run."""
    done = generator.campaign.runs.query("status != 'cancelled'")
    evaluated = history[history["sim_ended"]]
    settings = done["x"].astype(history["x"].dtype)
    assert sorted(zip(settings, done["f"], strict=True)) == sorted(evaluated[["x", "f"]].tolist())


@pytest.mark.parametrize("inputs", [[], ["x", "f", "sim_ended"], ["x", "f", "_id"]])
@pytest.mark.parametrize("path", ["first", "another", None])
@pytest.mark.slow
def test_restarts_lose_double_and_invent_nothing(path, inputs):
    history = run(Generator(PROBLEM, path="first"))
    assert not history["sim_ended"].all() and 0 in history["f"][history["sim_ended"]]
    for _ in range(2):
        generator = Generator(PROBLEM, path=path)
        history = run(generator, history, inputs=inputs)
        assert_mirrored(generator, history)


def test_a_restart_with_the_same_generator_in_single_precision():
    variables = {"x": ContinuousVariable(domain=[-2, 2], dtype="float32")}
    generator = Generator(VOCS(variables=variables, objectives={"f": "MAXIMIZE"}))
    history = run(generator, run(generator))
    assert_mirrored(generator, history)
    assert generator.campaign.runs.query("status == 'done'")["why"].all()  # none is outside data


def test_results_that_the_first_generator_was_never_sent():
    history = run(Generator(PROBLEM, path="first"), final_gen_send=False)
    generator = Generator(PROBLEM, path="first")
    assert_mirrored(generator, run(generator, history))


def test_a_history_of_settings_and_results_alone():
    history = repack_fields(run(Generator(PROBLEM))[["x", "f"]][:6])
    generator = Generator(PROBLEM)
    assert_mirrored(generator, run(generator, history))


def test_a_cancelled_row_is_no_result():
    history = run(Generator(PROBLEM))
    history["cancel_requested"][-1] = True
    generator = Generator(PROBLEM)
    assert_mirrored(generator, run(generator, history, inputs=["x", "f", "sim_ended"]))
