"""The real service on a free port, in a thread of the tests' own process."""

from contextlib import contextmanager
from threading import Thread

import httpx

from sondage.web.service import Service

TOKEN = "a-secret-of-some-length"


@contextmanager
def served(folder, token=None):
    service = Service(folder, "127.0.0.1", 0, token)
    thread = Thread(target=service.run)
    thread.start()
    try:
        # It speaks plain HTTP, and loading certificates would only take time.
        with httpx.Client(
            base_url=service.url, trust_env=False, timeout=60, verify=False
        ) as client:
            yield client
    finally:
        service.server.should_exit = True
        thread.join()
