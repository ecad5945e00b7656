"""The JSON API. Each route turns its body into one `Campaign` call."""

import asyncio
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Header, Response

from sondage.campaign.campaign import Campaign
from sondage.errors import SondageError
from sondage.report import wording
from sondage.report.views.pages import to_json
from sondage.web import bodies, replies

Key = Annotated[
    str | None, Header(alias="Idempotency-Key", description="In place of the body's request_id.")
]


def json_response(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def _with_failures(row: bodies.Row, results: Container[str]) -> bodies.Row:
    """JSON has no NaN, so null says that a reading failed, unless its row has a status."""
    lost = [name for name, value in row.items() if value is None and name in results]
    return row if "status" in row else row | dict.fromkeys(lost, "nan")


class Clerk:
    """A campaign and the one thread that may touch it. Requests queue for that thread."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign, self._thread = campaign, ThreadPoolExecutor(1, "sondage-clerk")

    async def __call__(self, task: Callable[[Campaign], Any]) -> Response:
        job = self._thread.submit(lambda: json_response(task(self._campaign)))
        return await asyncio.wrap_future(job)


def routes(act: Clerk, look: Clerk) -> APIRouter:
    """There are two clerks, so that no instrument waits in line behind someone who only looks."""
    refused = {"model": replies.Refusal, "description": "Refused, with nothing changed."}
    api = APIRouter(
        prefix="/api",
        responses={"4XX": refused},
        generate_unique_id_function=lambda route: route.name,
    )

    async def mend(run: Any, change: Callable[[Campaign], str]) -> Response:
        def changed(c: Campaign) -> Any:
            status = change(c)  # which has checked that the run is a whole number
            return {"run": int(float(run)), "status": status}

        return await act(changed)

    @api.post("/ask", response_model=list[replies.Suggestion])
    async def ask(body: bodies.Ask, key: Key = None) -> Response:
        """Suggest the next run, or a batch. It needs a request_id."""
        identity = body.required_identity(key, "An ask")

        def suggest(c: Campaign) -> Any:
            runs = c.ask(body.n, among=body.among, context=body.context, request_id=identity)
            return wording.suggestions(runs, c.spec).data

        return await act(suggest)

    @api.post("/tell", response_model=replies.RunStatus | list[replies.RunStatus])
    async def tell(body: bodies.Tell, key: Key = None) -> Response:
        """Record a result: a number, "<0.05", or null if it failed.

        With no run, it needs a request_id.
        """
        rows, identity = body.told(), body.identity(key)
        if any(row.get("run") is None for row in rows):
            identity = body.required_identity(key, "A result with no run number")

        def record(c: Campaign) -> Any:
            told = [_with_failures(row, c.spec.results) for row in rows]
            statuses = c.tell(told[0] if body.rows is None else told, request_id=identity)
            answers = [{"run": run, "status": status} for run, status in statuses.items()]
            if body.rows is None and not answers:
                raise SondageError("Nothing was recorded: no result is given.")
            return answers[0] if body.rows is None else answers

        return await act(record)

    @api.post("/fix", response_model=replies.RunStatus)
    async def fix(body: bodies.Fix, key: Key = None) -> Response:
        """Correct a run's settings, results or note."""
        run, identity = body.run, body.identity(key)
        return await mend(run, lambda c: c.fix(run, body.changes, body.reason, request_id=identity))

    @api.post("/fail", response_model=replies.RunStatus)
    async def fail(body: bodies.Fail, key: Key = None) -> Response:
        """Record that a run gave no result."""
        run, identity = body.run, body.identity(key)
        return await mend(run, lambda c: c.fail(run, body.cause, body.reason, request_id=identity))

    def marking(method: Callable[..., str], description: str) -> None:
        name = method.__name__

        @api.post(f"/{name}", name=name, description=description, response_model=replies.RunStatus)
        async def mark(body: bodies.Mark, key: Key = None) -> Response:
            run, identity = body.run, body.identity(key)
            return await mend(run, lambda c: method(c, run, body.reason, request_id=identity))

    marking(Campaign.cancel, "Give up an open run that will not be made.")
    marking(Campaign.exclude, "Keep a run, but leave it out of the model.")
    marking(Campaign.restore, "Undo exclude, cancel or fail.")

    @api.get("/status", response_model=replies.Status)
    async def status() -> Response:
        """What has been found, open and suspicious runs, and whether to stop."""
        return await look(lambda c: c.status().data)

    @api.get("/runs", response_model=list[replies.RunRow])
    async def runs() -> Response:
        """Every run."""
        return await look(lambda c: wording.rows_of(c.table()))

    @api.post("/predict", response_model=replies.Predicted)
    async def predict(body: bodies.Predict) -> Response:
        """The true response at some settings. It changes nothing."""
        rows = body.settings if isinstance(body.settings, list) else [body.settings]
        return await look(
            lambda c: {k: v.tolist() for k, v in vars(c.predict(rows, body.result)).items()}
        )

    return api
