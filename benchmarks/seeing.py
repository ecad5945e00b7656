"""The report's time, what HTTP and an open page add to a step, and eight clients at once."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from uuid import uuid4

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import sondage as sd

NAMES = "abcd"
RESENT = 10  # one request in so many is abandoned, as after a time-out, and sent again


def measure(run):
    a, b, c, d = (run[name] for name in NAMES)
    noise = 0.05 * np.random.default_rng(run["run"]).normal()
    return float(np.sin(3 * a) * np.cos(2 * b) + c - (d - 0.4) ** 2 + noise)


def new_campaign(folder):
    return sd.Campaign(dict.fromkeys(NAMES, (0, 1)), sd.Maximize("y"), path=folder)


def command(folder, *words):
    return [sys.executable, "-m", "sondage", "-C", str(folder), *words]


@contextmanager
def served(folder):
    with subprocess.Popen(
        command(folder, "serve", "--port", "0", "--json"), stdout=subprocess.PIPE
    ) as server:
        try:
            printed = b"".join(server.stdout.readline() for _ in range(3))
            yield json.loads(printed)["url"].removeprefix("http://")
        finally:
            server.terminate()


def send(line, action, body):
    line.request("POST", f"/api/{action}", json.dumps(body), {"Content-Type": "application/json"})


def post(line, action, body):
    send(line, action, body)
    answer = json.load(response := line.getresponse())
    assert response.status == 200, answer
    return answer


def report_times(root, size, repeats):
    """The whole command: on rows just imported, and again after an ask has saved a fit."""
    campaign = new_campaign(folder := root / f"report-{size}")
    points = np.random.default_rng(0).random((size, len(NAMES))).tolist()
    rows = [dict(zip(NAMES, point, strict=True)) for point in points]
    campaign.tell([row | {"y": measure(row | {"run": i})} for i, row in enumerate(rows)])
    for state in ("just imported", "after an ask"):
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            subprocess.run(command(folder, "report"), check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        print(f"| Report of {size} runs, {state} | {np.median(times):.2f} s |", flush=True)
        campaign.ask()


def added_time(root, steps):
    """The same campaign in this process and over HTTP, a step of each in turn."""
    direct, _ = new_campaign(root / "direct"), new_campaign(root / "served")
    added = []
    with served(root / "served") as address, closing(HTTPConnection(address)) as line:
        for _ in range(steps):
            start = time.perf_counter()
            run = direct.ask()
            direct.tell({**run, "y": measure(run)})
            middle = time.perf_counter()
            (same,) = post(line, "ask", {"request_id": uuid4().hex})
            post(line, "tell", {"run": same["run"], "y": measure(same), "request_id": uuid4().hex})
            added.append(time.perf_counter() - middle - (middle - start))
            assert dict(run).items() <= same.items()
    low, median, high = 1000 * np.quantile(added, [0.25, 0.5, 0.75])
    print(f"| Added to a step by HTTP | {median:.1f} ms (quartiles {low:.1f} and {high:.1f}) |")


def watched_loop(root, steps):
    """A loop in this process, alone and then with a page that follows it."""

    def loop(campaign):
        start = time.perf_counter()
        campaign.run(measure, steps)
        return time.perf_counter() - start

    def follow(address):
        seen = ""
        with closing(HTTPConnection(address)) as line:
            while not ended.is_set():
                line.request("GET", f"/news?seen={seen}")
                seen = json.loads(news)["version"] if (news := line.getresponse().read()) else seen
                opened.set()
                ended.wait(1)

    alone, watched = new_campaign(root / "alone"), new_campaign(root / "watched")
    usual, opened, ended = loop(alone), Event(), Event()
    with served(watched.path) as address, ThreadPoolExecutor() as pool:
        page = pool.submit(follow, address)
        opened.wait(60)
        ratio = loop(watched) / usual
        ended.set()
        page.result()
    assert watched.table(doubts=False)["y"] == alone.table(doubts=False)["y"]
    print(
        f"| A loop of {steps} runs with the page open | {ratio:.2f} "
        "times as long, with the same runs |"
    )


def crowd(root, clients, steps):
    campaign = new_campaign(root / "crowd")

    def client(address, count):
        readings = []
        with closing(HTTPConnection(address)) as line:

            def call(action, body, twice):
                body |= {"request_id": uuid4().hex}
                if twice:
                    with closing(HTTPConnection(address)) as abandoned:
                        send(abandoned, action, body)
                return post(line, action, body)

            for step in range(count):
                (run,) = call("ask", {}, step % RESENT == 0)
                readings.append((run["run"], measure(run)))
                call("tell", {"run": run["run"], "y": measure(run)}, step % RESENT == 1)
        return readings

    with served(campaign.path) as address, ThreadPoolExecutor(clients) as pool:
        shares = [len(range(first, steps, clients)) for first in range(clients)]
        sent = [pair for part in pool.map(client, [address] * clients, shares) for pair in part]
    table, kinds = campaign.table(doubts=False), Counter(e["kind"] for e in campaign.history())
    lost = len(set(sent) - set(zip(table["run"], table["y"], strict=True)))
    doubled = kinds["asked"] + kinds["told"] + kinds["fixed"] - 2 * len(dict(sent))
    print(
        f"| {clients} clients, {len(sent)} asks and tells, a tenth sent twice "
        f"| {lost} lost, {doubled} doubled |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[40, 3000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--steps", type=int, default=1000, help="of the clients, between them")
    options = parser.parse_args()
    print("| What | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        for size in options.sizes:
            report_times(Path(name), size, options.repeats)
        added_time(Path(name), options.steps // 10)
        watched_loop(Path(name), options.steps // 3)
        crowd(Path(name), 8, options.steps)


if __name__ == "__main__":
    main()
