"""The sampler, driven by Optuna."""

import math
import pickle
import time

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.testing import pytest_samplers as cases

import sondage as sd
from sondage.integrations.optuna import Sampler

UNIT = FloatDistribution(0, 1)


class TestOptunasOwnCases(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler(seed=0)


def bowl(trial):
    return (trial.suggest_float("x", 0, 1) - 0.3) ** 2


def studied(objective, trials, sampler=None, **options):
    study = optuna.create_study(sampler=sampler or Sampler(seed=0), **options)
    study.optimize(objective, trials, catch=ArithmeticError)
    return study


def column(study, name):
    return study.sampler.campaign.table(doubts=False)[name]


def assert_mirrored(study):
    """Each trial is one run."""
    runs = zip(*(column(study, name) for name in ("status", "note", "x", "value")), strict=True)
    assert sorted(run[1:] for run in runs if run[0] != "cancelled") == sorted(
        (f"Trial {trial.number}", trial.params["x"], trial.value) for trial in study.trials
    )


def test_it_finds_the_best_of_a_mixed_space_with_one_campaign():
    campaigns = set()

    def objective(trial):
        rate = math.log10(trial.suggest_float("rate", 1e-6, 1, log=True))
        layers = trial.suggest_int("layers", 1, 9, step=2)
        share = trial.suggest_float("share", 0, 1, step=0.1)
        kind = trial.suggest_categorical("kind", [None, 2, "2"])
        campaigns.add(trial.study.sampler.campaign)
        return (kind == "2") - ((rate + 4) / 3) ** 2 - ((layers - 7) / 4) ** 2 - (share - 0.3) ** 2

    study = studied(objective, 28, direction="maximize")
    assert study.best_value > 0.98
    assert len(campaigns - {None}) == 1
    assert column(study, "value") == [trial.value for trial in study.trials]


def test_conditional_parameters_are_learnt_too():
    def objective(trial):
        name = trial.suggest_categorical("branch", ["a", "b"])
        x, y = (trial.suggest_float(f"{name}{i}", 0, 1) for i in range(2))
        return (x - 0.3) ** 2 + (y - 0.8) ** 2 + (name == "b")

    # Forty random trials in the right branch come this near in one study of twenty-five.
    assert studied(objective, 40).best_value < 3e-4
    study = studied(objective, 4, Sampler(seed=0, deterministic_objective=True))
    assert "value_sd" not in study.sampler.campaign.table(doubts=False)


def test_several_objectives_a_constraint_and_reserved_names():
    def objective(trial):
        x = trial.suggest_float("value_0", 0, 1)
        trial.set_constraint("run", x - 0.6)
        return x, (x - 0.2) ** 2 + trial.suggest_int("status", 0, 1)

    study = studied(objective, 16, directions=["maximize", "minimize"])
    front = study.sampler.campaign.front()
    assert front["value_0_"].between(0.15, 0.61).all() and len(front) > 3
    assert sum(trial.constraints["run"] < 0.01 for trial in study.trials[10:]) == 6


def cliff(beyond, within):
    """The best value is just where the constraint breaks. One that is None is not set."""

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if (constraint := beyond if x > 0.5 else within) is not None:
            trial.set_constraint("c", constraint)
        return -x

    return objective


@pytest.mark.parametrize(
    ("beyond", "within"), [(math.inf, -1), (1e300, -math.inf), (math.inf, None)]
)
def test_an_infinite_constraint_is_avoided_from_the_first_trials(beyond, within):
    study = optuna.create_study(sampler=Sampler(seed=0))
    for x in (0.9, 0.7):
        study.enqueue_trial({"x": x})
    study.optimize(cliff(beyond, within), 30)
    assert sum(trial.params["x"] > 0.5 for trial in study.trials[15:]) <= 7
    assert 0.4 < study.sampler.campaign.best().at["x"] <= 0.5
    assert_mirrored(study)


def test_infinite_and_nan_constraints_are_told_once_after_a_restart(tmp_path):
    study = optuna.create_study()
    for x, c in enumerate([-math.inf, math.inf, math.nan, -3.0]):
        attributes = {"system_attrs": {"constraints": [c]}, "distributions": {"x": UNIT}}
        study.add_trial(optuna.create_trial(params={"x": x / 4}, value=x, **attributes))
    for c in (-30, -300):
        study.sampler = Sampler(path=tmp_path, deterministic_objective=True)
        study.optimize(lambda trial, c=c: trial.set_constraint("0", c) or bowl(trial), 1)
    assert column(study, "status") == ["done", "failed", "failed", "done", "done", "done"]
    assert column(study, "0")[0] == -3
    assert_mirrored(study)


def test_enqueued_and_added_trials_are_told_once():
    study = studied(bowl, 2)
    study.enqueue_trial({"x": 0.25})
    for _ in range(2):
        study.add_trial(optuna.create_trial(params={"x": 0.5}, distributions={"x": UNIT}, value=1))
    study.optimize(bowl, 3)
    assert_mirrored(study)
    study.enqueue_trial({"x": 40})
    with pytest.warns(UserWarning) as warned:
        study.optimize(bowl, 2)
    assert any("Trial 7 is not modelled" in str(warning.message) for warning in warned)
    assert len(column(study, "run")) == 8


def test_trials_that_give_no_value():
    def objective(trial):
        value = bowl(trial)
        if trial.number == 2:
            trial.report(-5, 0)
            raise optuna.TrialPruned
        return {3: math.nan, 4: math.inf}.get(trial.number, value) / (trial.number != 5)

    study = studied(objective, 7)
    assert column(study, "status") == ["done"] * 2 + ["failed"] * 4 + ["done"]
    assert column(study, "cause")[2:4] == ["conditions", ""]


def test_under_a_pruner_that_shows_it_only_some_trials():
    def objective(trial):
        for step in range(9):
            trial.report(bowl(trial), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial)

    sampler, pruner = Sampler({"x": UNIT}, seed=0), optuna.pruners.HyperbandPruner(1, 8, 3)
    study = studied(objective, 14, sampler, pruner=pruner, study_name="brackets")
    statuses = [{"COMPLETE": "done", "PRUNED": "failed"}[t.state.name] for t in study.trials]
    assert column(study, "status") == statuses and "failed" in statuses


@pytest.mark.parametrize("kept", [False, True])
def test_a_study_resumed_from_storage_with_a_trial_under_way(kept, tmp_path):
    where = {"storage": f"sqlite:///{tmp_path}/study.db", "study_name": "resumed"}
    options = {"path": tmp_path / "runs"} if kept else {}
    unfinished = studied(bowl, 3, Sampler(**options), **where).ask({"x": UNIT})
    study = optuna.load_study(sampler=Sampler(**options), **where)
    study.tell(unfinished.number, 0.5)
    study.optimize(bowl, 2)
    assert_mirrored(study)


def test_two_workers_that_share_a_study_and_a_folder(tmp_path):
    where = {"storage": optuna.storages.InMemoryStorage(), "study_name": "shared"}
    first = studied(bowl, 2, Sampler(path=tmp_path), **where)
    second = optuna.load_study(sampler=Sampler(path=tmp_path), **where)
    for _ in range(2):
        trials = [study.ask({"x": UNIT}) for study in (first, second)]
        assert len(second.sampler.campaign.pending) == 2
        for trial in trials:
            trial.study.tell(trial, bowl(trial))
    assert_mirrored(first)


def test_a_pickled_study_goes_on_as_the_original_does():
    study = studied(bowl, 10)
    twin = pickle.loads(pickle.dumps(study))
    for each in (study, twin):
        each.optimize(bowl, 2)
    assert column(twin, "x") == column(study, "x")
    assert_mirrored(twin)


def test_threads_share_one_campaign():
    def slow(trial):
        value = bowl(trial)
        time.sleep(0.02)
        return value

    study = studied(bowl, 1, Sampler(seed=0, deterministic_objective=True))
    study.optimize(slow, 12, n_jobs=3)
    assert_mirrored(study)
    assert len(set(column(study, "x"))) == 13


def test_rules_bind_from_the_first_trial_and_constraints_can_be_declared(tmp_path):
    def objective(trial):
        trial.set_constraint("heat", bowl(trial) - 1)
        return bowl(trial)

    results = {"heat": sd.Result(at_most=0)}
    sampler = Sampler({"x": UNIT}, rules=["x > 0.9"], results=results, path=tmp_path)
    study = studied(objective, 4, sampler)
    assert_mirrored(study)
    assert min(column(study, "x")) > 0.9
    assert column(study, "heat") == [trial.value - 1 for trial in study.trials]


def test_a_small_space_is_used_up_before_it_is_repeated():
    study = studied(lambda t: t.suggest_int("n", 1, 4), 7, Sampler(deterministic_objective=True))
    assert sorted(trial.value for trial in study.trials[:4]) == [1, 2, 3, 4]
    assert column(study, "status") == ["done"] * 7


def test_mistakes(tmp_path):
    with pytest.raises(sd.SondageError, match='Did you mean "seed"'):
        Sampler(sed=1)
    with pytest.raises(sd.SondageError, match="n_trials"):
        Sampler(stop=sd.Stop(runs=5))
    with pytest.raises(sd.SondageError, match="need a search_space"):
        Sampler(rules=["x < 1"])
    with pytest.raises(sd.SondageError, match="in search_space, but"):
        studied(bowl, 1, Sampler({"x": FloatDistribution(2, 3)}))
    with pytest.raises(sd.SondageError, match="Make another"):
        studied(bowl, 1, studied(bowl, 1).sampler)
    with pytest.raises(sd.SondageError, match="have changed"):
        studied(lambda t: bowl(t) + t.suggest_int(f"n{t.number}", 0, 1), 3, Sampler(path=tmp_path))
