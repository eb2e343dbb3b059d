import json
import random
import re
import time
import urllib.request
from collections.abc import Callable, Mapping
from decimal import Decimal
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from ._errors import DO_NOT_REPEAT, ArgumentsFault, InDoubt, TurnstateError
from ._io import IO
from ._json import encode, encode_exactly
from ._proxy import proxies_for

REPLY_TIMEOUT = 10  # seconds that a reply may take, beyond the time for which it is held
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0  # seconds before a retry; the pause doubles
RETRY_FOR = 15.0


class Connection:
    """Sends requests to the server. Every route is idempotent, so any that fails can be sent again as it is."""

    def __init__(self, url: str, token: str, retry_for: float, exact: bool = False) -> None:
        """With `exact`, a number that a float would round is a Decimal, both ways."""
        base = urlsplit(str(url).strip())
        if base.scheme not in ("http", "https") or not base.hostname or "@" in base.netloc:
            raise ValueError("url must be the address of `turnstate serve`, such as http://127.0.0.1:7420.")
        if not isinstance(token, str) or not re.fullmatch("[!-~]+", token.strip()):
            raise ValueError("token is missing or malformed. Make one with `turnstate token create`.")
        if not retry_for >= 0:
            raise ValueError("retry_for must be a number of seconds.")
        self._url = f"{base.scheme}://{base.netloc}{base.path.rstrip('/')}"
        self._headers = {
            "Authorization": f"Bearer {token.strip()}",
            "Content-Type": "application/json",
            "User-Agent": "turnstate-python",  # CDNs block urllib's own
        }
        self._proxies = proxies_for(base)
        self._retry_for = retry_for
        self._parse_float: Callable[[str], Any] = _keep_digits if exact else float
        self._encode = encode_exactly if exact else encode

    async def send(
        self, io: IO, path: str, body: Mapping[str, Any] | None = None, *, held: float = 0, retry: bool = True
    ) -> Any:
        """Posts the body, or gets the path if there is none. It returns only the reply of a 200.

        `held` is for how many seconds the server may hold the reply.
        """
        data = None if body is None else self._encode(body)
        pause, deadline = FIRST_PAUSE, None
        while True:
            try:
                return await io.run(lambda: self._send_once(path, data, held + REPLY_TIMEOUT))
            except TurnstateError as error:
                deadline = deadline or time.monotonic() + self._retry_for
                left = deadline - time.monotonic()
                if not retry or error.code not in ("unreachable", "unavailable") or left <= 0:
                    raise
            await io.sleep(min(left, pause * random.uniform(0.5, 1)))
            pause = min(2 * pause, LONGEST_PAUSE)

    def _send_once(self, path: str, data: bytes | None, timeout: float) -> dict[str, Any]:
        # With only these handlers, no redirect is followed.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler(self._proxies))
        opener.add_handler(urllib.request.HTTPHandler())
        if self._url.startswith("https:"):
            opener.add_handler(urllib.request.HTTPSHandler())
        try:
            with opener.open(
                urllib.request.Request(self._url + path, data, self._headers), timeout=timeout
            ) as response:
                status, text = response.status, response.read()
        except (OSError, HTTPException) as error:
            route = f"{self._url}, through the proxy that the environment names" if self._proxies else self._url
            message = f"No reply from turnstate at {route} ({error}). Check that `turnstate serve` is running there."
            raise TurnstateError(message, "unreachable") from error
        try:
            reply = json.loads(text, parse_float=self._parse_float)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise self._error_of(status, {})
        if status != 200:
            raise self._error_of(status, reply)
        return reply

    def _error_of(self, status: int, problem: dict[str, Any]) -> TurnstateError:
        code = problem.get("code")
        if isinstance(code, str):
            if problem.get("field") == "args":
                return ArgumentsFault(problem.get("detail", code).removeprefix("the arguments: "), code)
            kind, message = TurnstateError, f"turnstate: {problem.get('detail', code)}"
            if code in ("in_doubt", "busy") and "call" in problem:
                kind, message = InDoubt, f"{message}. An earlier call has no outcome yet. {DO_NOT_REPEAT}"
            return kind(message, code, problem.get("call"), problem.get("request"))
        # A reply with no code is not the server's own. A proxy may have sent it.
        message = f"{self._url} replied with HTTP {status}, but not as turnstate does. Check the url and any proxy."
        if status == 413:
            return TurnstateError(message, "too_large")
        return TurnstateError(message, "unreachable" if status >= 500 or status in (408, 429) else "bad_reply")


def _keep_digits(text: str) -> float | Decimal:
    exact, rounded = Decimal(text), float(text)
    return rounded if Decimal(repr(rounded)) == exact else exact


def given(**fields: Any) -> dict[str, Any]:
    """Returns the fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}
