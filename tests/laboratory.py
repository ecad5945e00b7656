"""A laboratory that keeps its results in sheets, and its own account of what it measured."""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import sondage as sd

PLAIN = ("first plate", "again", "move", "append", "mend", "batch")
OTHERS = (
    "second plate",
    "plate under an old name",
    "recalibrate",
    "mend a copy",
    "rename",
    "sort",
    "drop a row",
    "tell and append",
    "merge",
    "add to a batch",
)


@dataclass(eq=False)
class Measurement:
    temp: float
    time: float
    reading: float
    run: int | None = None  # as written in a batch sheet

    @property
    def cells(self):
        return self.temp, self.time, self.reading


class Laboratory:
    """Each deed gives the name of the sheet to import, and what its author would say if asked."""

    def __init__(self, folder, seed, decimals, dead):
        self.rng, self.folder, self.decimals, self.dead = (
            random.Random(seed),
            folder,
            decimals,
            dead,
        )
        variables = {"temp": sd.Real(20, 220, step=1), "time": sd.Real(1, 100, step=1)}
        self.campaign = sd.Campaign(variables, sd.Maximize("yield"), initial_runs=10_000)
        self.measured, self.sheets, self.names = [], {}, 0
        self.is_decidable = True

    def measure(self, temp=None, time=None, run=None):
        """Replicates agree to about 3, and settings that give nothing always do."""
        temp, time = temp or self.rng.randint(20, 220), time or self.rng.randint(1, 100)
        nature = random.Random(f"{temp:g} {time:g}")
        is_dead, mean = nature.random() < self.dead, nature.uniform(15, 85)
        reading = 0 if is_dead else round(self.rng.gauss(mean, 3), self.decimals)
        self.measured.append(Measurement(float(temp), float(time), float(reading), run))
        return self.measured[-1]

    def repeat(self, plate):
        """Nothing can tell it from a mended sheet if most of its live wells read the same."""
        again = [self.measure(old.temp, old.time, old.run) for old in plate]
        equal = [a.reading == b.reading for a, b in zip(plate, again, strict=True) if a.reading]
        self.is_decidable = 2 * sum(equal) < len(equal)
        return again

    def new_name(self):
        self.names += 1
        return f"sheet{self.names}.csv"

    def save(self, name):
        rows = self.sheets[name]
        is_numbered = any(row.run for row in rows)
        lines = [["run", "temp", "time", "yield"], *([row.run or "", *row.cells] for row in rows)]
        path = Path(self.folder, name)
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(",".join(map(str, v[not is_numbered :])) + "\n" for v in lines))
        return path

    def forget_copies(self, name):
        """Those that an edit has outdated."""
        edited = set(self.sheets[name])
        self.sheets = {k: v for k, v in self.sheets.items() if k == name or edited.isdisjoint(v)}

    def act(self, deed):
        rng = self.rng
        if deed == "first plate":
            self.sheets[name := self.new_name()] = [
                self.measure() for _ in range(rng.randint(6, 12))
            ]
            return name, "as_new"
        if deed in ("batch", "add to a batch"):
            return self.batch(deed == "add to a batch"), "as_new"
        name = rng.choice(sorted(self.sheets))
        rows, row = self.sheets[name], rng.choice(self.sheets[name])
        if deed in ("second plate", "plate under an old name"):
            name = self.new_name() if deed == "second plate" else name
            self.sheets[name] = self.repeat(rows)
            return name, "as_new"
        if deed == "append":
            rows += [self.measure(row.temp, row.time)] if rng.random() < 0.5 else []
            rows.append(self.measure())
            return name, "as_new"
        if deed in ("move", "rename", "mend a copy"):
            moved = f"folder{self.names}/{Path(name).name}" if deed == "move" else self.new_name()
            self.sheets[name := moved] = self.sheets.pop(name)
        if deed in ("mend", "mend a copy"):
            cell = rng.choice(["reading", "reading", "temp"])
            setattr(row, cell, round(getattr(row, cell) + rng.choice([1, 9, 18]), 2))
            self.forget_copies(name)
        elif deed == "recalibrate":
            for each in rows:
                each.reading = round(each.reading * 1.1, self.decimals)
            self.forget_copies(name)
        elif deed == "sort":
            rows.sort(key=lambda each: each.reading)
        elif deed == "drop a row" and len(rows) > 6:
            rows.remove(row)
        elif deed == "tell and append":
            rows.append(told := self.measure())
            self.campaign.tell(dict(zip(["temp", "time", "yield"], told.cells, strict=True)))
        elif deed == "merge":
            other = self.sheets[rng.choice(sorted(self.sheets))]
            self.sheets[name := self.new_name()] = [*dict.fromkeys(rows + other)]
            if any(each.run for each in self.sheets[name]):
                self.sheets[name] = list(rows)
        return name, "overwrite"

    def batch(self, is_added_to):
        name = self.new_name()
        runs = self.campaign.ask(6, to=Path(self.folder, name))
        rows = [self.measure(r["temp"] + self.rng.randint(0, 1), r["time"], r["run"]) for r in runs]
        if is_added_to:
            rows.append(self.measure(run=self.campaign.ask()["run"]))
        self.sheets[name] = rows
        return name

    def is_accounted_for(self):
        table = self.campaign.table(doubts=False)
        held = zip(table["temp"], table["time"], table["yield"], strict=True)
        finished = Counter(cells for cells in held if cells[2] == cells[2])
        return finished == Counter(each.cells for each in self.measured)


def history(laboratory, length):
    """Each deed and how it ended: "right", "refused" and then right, "stuck" or "wrong"."""
    campaign = laboratory.campaign
    for deed in ["first plate", *laboratory.rng.choices(PLAIN + OTHERS, k=length)]:
        name, answer = laboratory.act(deed)
        if not laboratory.is_decidable:
            return
        path, before = laboratory.save(name), campaign.revision
        for outcome, options in (("right", {}), ("refused", {answer: True})):  # noqa: B007
            try:
                done = campaign.import_table(path, **options)
                break
            except sd.SondageError as error:
                assert "--as-new" in str(error) and campaign.revision == before
        else:
            yield deed, "stuck"  # it could be a correction of several plates, and needs fix
            return
        if done.outdated:  # a cell went back, by chance, to a value that was corrected elsewhere
            return
        if not laboratory.is_accounted_for():
            yield deed, "wrong"
            return
        yield deed, outcome
