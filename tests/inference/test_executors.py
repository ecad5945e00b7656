"""Work that is spread over threads, processes and a Dask cluster gives the same results."""

import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import sondage as sd
from sondage.inference.executors import spread, spreading


class Counting(ThreadPoolExecutor):
    tasks = 0

    def submit(self, *work):
        self.tasks += 1
        return super().submit(*work)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        yield pool


@pytest.fixture(params=["threads", "processes", "client"])
def executor(request):
    return Counting(3) if request.param == "threads" else request.getfixturevalue(request.param)


def simulate(run):
    time.sleep(0.02 * (-run["run"] % 3))  # so that a round ends in reverse
    if run["run"] == 5:
        raise sd.RunFailed("It diverged.", "conditions")
    return -((run["a"] - 0.3) ** 2) - (run["b"] - 0.6) ** 2


def new_campaign(**options):
    return sd.Campaign({"a": (0, 1), "b": (0, 1)}, sd.Maximize("y"), initial_runs=6, **options)


def by_hand(rounds, size):
    campaign = new_campaign()
    for _ in range(rounds):
        for run in [campaign.ask() for _ in range(size)]:
            try:
                campaign.tell({**run, "y": simulate(run)})
            except sd.RunFailed as failure:
                campaign.fail(run["run"], failure.cause, str(failure))
    return campaign.runs


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.slow
def test_a_loop_is_as_if_its_rounds_were_made_in_turn(executor, workers):
    campaign = new_campaign()
    campaign.run(simulate, 12, workers=workers, executor=executor)
    assert campaign.runs.equals(by_hand(12 // workers, workers))
    assert getattr(executor, "tasks", 12) == 12


def test_a_result_is_stored_while_the_rest_of_its_round_is_under_way(tmp_path):
    def measure(run):
        for _ in range(500 * (run["run"] == 1)):
            if sd.Campaign.open(tmp_path).table(doubts=False)["status"][1:] == ["done"]:
                return 1.0
            time.sleep(0.01)
        return 0.0

    campaign = new_campaign(path=tmp_path)
    campaign.run(measure, 2, workers=2, executor=Counting(2))
    assert campaign.runs["y"].tolist() == [1, 0]


@pytest.fixture(scope="module")
def readings():
    rng = np.random.default_rng(0)
    x = rng.random((4200, 2))
    y = np.abs(np.sin(40 * x[:, 0] + 9 * np.sin(30 * x[:, 1]))) + rng.normal(0, 0.02, len(x))
    fit, new = sd.fit(x, y), rng.random((20_000, 2))
    return x, y, new, fit.outlier_probability, fit.predict(new)


@pytest.mark.slow
def test_a_large_fit_and_its_prediction(executor, readings):
    x, y, new, doubts, expected = readings
    fit = sd.fit(x, y, executor=executor)
    before = getattr(executor, "tasks", 1)
    found = fit.predict(new, executor=executor)
    assert 0 < before < getattr(executor, "tasks", 2)
    assert np.array_equal(fit.outlier_probability, doubts)
    assert all(
        np.array_equal(a, b)
        for a, b in zip(vars(found).values(), vars(expected).values(), strict=True)
    )


@pytest.mark.slow
def test_the_starts_of_a_training(executor, readings):
    x, y, model = readings[0][:60], readings[1][:60], sd.Model(inference=sd.inference.Optimize(6))
    shared, alone = (sd.fit(x, y, model=model, executor=e).optima for e in (executor, None))
    assert [optimum.values for optimum in shared] == [optimum.values for optimum in alone]
    assert getattr(executor, "tasks", 6) == 6


def dying_once(mark, function, argument):
    """Ends its whole process, the first time that it is called."""
    try:
        Path(mark).touch(exist_ok=False)
    except FileExistsError:
        return function(argument)
    os._exit(1)


@pytest.mark.slow
def test_a_dask_worker_that_dies_costs_no_result(client, tmp_path):
    campaign = new_campaign()
    campaign.run(partial(dying_once, tmp_path / "a", simulate), 9, workers=3, executor=client)
    assert campaign.runs.equals(by_hand(3, 3))
    client.wait_for_workers(2, timeout=60)
    with spreading(client):
        assert spread(partial(dying_once, tmp_path / "b", abs), [-1, 2, -3]) == [1, 2, 3]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


@pytest.mark.slow
def test_what_cannot_be_sent_or_is_no_executor_is_named(processes, readings):
    campaign = new_campaign()
    with pytest.raises(sd.SondageError, match="executor must be like"):
        campaign.run(simulate, 2, executor=4)
    assert not campaign.pending
    model = sd.Model(mean=lambda x: x[0], inference=sd.inference.Optimize(3))
    with pytest.raises(sd.SondageError, match="import your own functions"):
        sd.fit(readings[0][:30], readings[1][:30], model=model, executor=processes)
