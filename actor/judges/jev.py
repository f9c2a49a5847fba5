"""Jev, or any model behind `/v1/systemone`: where calls go, with which key, and which model must answer."""

import os
from typing import Literal
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, JsonValue

from actor.chat import ChatModel, Prices
from actor.judges.protocol import State, wire
from actor.judges.reading import JudgeCall, Reader
from contracts.base import Frozen
from contracts.decisions import Questions
from contracts.errors import UserError

Route = Literal["typesafe", "openrouter"]
URLS: dict[Route, str] = {"typesafe": "https://api.typesafe.ai", "openrouter": "https://openrouter.ai/api"}
KEYS: dict[Route, str] = {"typesafe": "TYPESAFE_API_KEY", "openrouter": "OPENROUTER_API_KEY"}
MODELS: dict[Route, str] = {"typesafe": "jev-1.13.0", "openrouter": "typesafe/jev-1.13"}
LIST_PRICES = Prices(input=0.042, output=0, listed=True)
"""Of the default model, on both routes, in September 2026."""


class JevJudge(Frozen):
    model_config = ConfigDict(hide_input_in_errors=True)

    kind: Literal["jev"] = "jev"
    model: str | None = Field(default=None, min_length=1)
    """An exact version, which every reply must report. By default Jev 1.13."""
    route: Route | None = None
    """By default `TYPESAFE_BASE_URL`, or else TypeSafe, or else OpenRouter, by which key is set."""
    base_url: str | None = None
    """Any /v1/systemone server. It gets no key unless `api_key_env` names one."""
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the variable that holds the key, never the key."""
    timeout: float = Field(default=30, gt=0, le=86_400)
    """Seconds for one call."""
    prices: Prices | None = None

    def check(self) -> None:
        from actor import systemone

        if self._pinned().endswith("latest"):
            raise UserError(f"{self.model} moves. Pin a version, such as {MODELS['typesafe']}.")
        systemone.warm(self._access())

    def identity(self) -> dict[str, JsonValue]:
        return {"kind": self.kind, "model": self._pinned(), "endpoint": self._access().identity()["endpoint"]}

    def send(self, state: State, questions: Questions) -> JudgeCall:
        from actor import systemone

        return systemone.send(self._access(), self._pinned(), state, wire(questions))

    def reader(self) -> Reader:
        listed = self._host() is not None and self._pinned() in MODELS.values()
        prices = self.prices or (LIST_PRICES if listed else None)
        return Reader(format="systemone", model=self._pinned(), prices=prices)

    def _url(self) -> str:
        given = self.base_url or (self.route != "openrouter" and _variable("TYPESAFE_BASE_URL"))
        url = given or URLS[self.route or _route_with_key() or "typesafe"]
        return url.rstrip("/").removesuffix("/systemone").removesuffix("/v1")

    def _host(self) -> Route | None:
        """Which provider the calls go to, if it is one of the two."""
        origin = f"{self._url()}/".lower()
        return next(
            (r for r, url in URLS.items() if origin.startswith(f"https://{urlsplit(url).netloc}/")), None
        )

    def _pinned(self) -> str:
        return self.model or MODELS[self._host() or self.route or "typesafe"]

    def _access(self) -> ChatModel:
        """A provider's key goes only to it. TypeSafe's also follows `TYPESAFE_BASE_URL`, as in its SDK."""
        variable = self.api_key_env
        if variable is None and (host := self._host()):
            variable = KEYS[host]
        elif variable is None and not self.base_url and _variable(KEYS["typesafe"]):
            variable = KEYS["typesafe"]
        name = f"typesafe/{self._pinned().removeprefix('typesafe/')}"
        return ChatModel(name=name, base_url=self._url(), api_key_env=variable, timeout=self.timeout)


def jev_from_keys() -> JevJudge | None:
    """Jev through TypeSafe, or else OpenRouter, by which key is set. With neither, None."""
    route = _route_with_key()
    return JevJudge(route=route) if route else None


def _route_with_key() -> Route | None:
    return next((route for route, variable in KEYS.items() if _variable(variable)), None)


def _variable(name: str) -> str:
    return os.getenv(name, "").strip()
