"""A belief as bytes: all but the factors, which are large and quickly rebuilt."""

import io
import json
from dataclasses import fields

import numpy as np

from sondage.gp.approximate import Approximate
from sondage.gp.bends import Span
from sondage.gp.frame import Frame
from sondage.inference.belief import Belief
from sondage.inference.explanations import Incident
from sondage.inference.large import members as large
from sondage.inference.likelihood import Hidden, Likelihood
from sondage.inference.model import Model
from sondage.inference.particles import Cloud
from sondage.inference.readings import Readings, Scaling

LAYOUT = 3  # a belief that was saved in another is not read


def to_bytes(belief: Belief) -> bytes:
    belief = belief.carried
    file, likelihood = io.BytesIO(), belief.likelihood
    parts = belief.cloud, likelihood.readings
    arrays = {f.name: getattr(part, f.name) for part in parts for f in fields(part)}
    arrays |= {} if belief.chains is None else {"chains": belief.chains}
    if isinstance(belief.members, Approximate):
        arrays |= large.saved(belief.members)
    setting = json.dumps([likelihood.scaling, likelihood.incidents])
    np.savez(file, setting=setting, hidden=likelihood.hidden, **arrays)
    return file.getvalue()


def from_bytes(stored: bytes, model: Model, frame: Frame) -> Belief:
    arrays = np.load(io.BytesIO(stored), allow_pickle=False)
    cloud = Cloud(**{f.name: arrays[f.name][()] for f in fields(Cloud)})
    readings = Readings(**{f.name: arrays[f.name][()] for f in fields(Readings)})
    (centre, spread, span), listed = json.loads(arrays["setting"].item())
    scaling = Scaling(centre, spread, span and Span._make([*span[:-1], tuple(span[-1])]))
    incidents, hidden = tuple(map(Incident._make, listed)), Hidden(*arrays["hidden"])
    likelihood = Likelihood(model, frame, readings, scaling, incidents, hidden)
    members = (
        large.restored(likelihood, cloud, arrays)
        if "left_out" in arrays
        else likelihood.posterior(cloud.z, cloud.grades)
    )
    return Belief(likelihood, cloud, members, arrays.get("chains")).locally_scaled()
