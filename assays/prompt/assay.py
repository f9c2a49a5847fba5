"""An episode is one call to the model, and its grading. No code of the arm's runs."""

import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from actor import chat, judges
from actor.cascade import load_cascade
from artifacts.inputs import decode, read_bytes
from artifacts.tables import read_table
from artifacts.tables.table import Header
from assays.command.tasks import cases_of, read_packs
from assays.prompt.config import PromptConfig
from assays.prompt.graders import as_text, failure
from assays.protocol import Case, Episode, Packs, Played, Site, Tasks
from contracts.base import digest
from contracts.decisions import ROUNDED, Noul, plain_label
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.evidence import Outcome
from contracts.usage import Usage

MAX_PROMPT_BYTES = 8 * 2**20
AGREES = "The reply gives the same answer to the input as the expected answer does."


class PromptAssay:
    def __init__(self, config: PromptConfig, site: Site) -> None:
        self.config, self.site = config, site
        self._judge = config.built_judge()
        self._cascade = None
        if config.cascade:
            self._cascade = load_cascade(site.folder / config.cascade, folder=site.folder)
            labels = {plain_label(label) for labels in self._cascade.file.labels.values() for label in labels}
            if not config.passing or not labels.issuperset(map(plain_label, config.passing)):
                raise UserError(
                    f"assay.passing must name labels of the cascade: {', '.join(sorted(labels))}."
                )
        self._closed = Future[Any]()
        self._retry = chat.Retry(sleep=self._pause)

    def identity(self) -> dict[str, JsonValue]:
        config = self.config
        judge = self._judge.identity() if self._judge else None
        named = config.model_dump(mode="json", exclude={"model", "judge"}, exclude_none=True)
        if self._cascade:
            named["cascade"] = digest(self._cascade.file)
        return named | {"model": config.model.identity(), "judge": judge}

    def packs(self, tasks: Tasks) -> Packs:
        return read_packs(tasks, self.site, self._cases)

    def check(self, checkout: Path) -> None:
        self._prompt(checkout)
        self.config.model.check()
        chat.warm(self.config.model)
        if self._judge:
            self._judge.check()

    def play(self, checkout: Path, episode: Episode) -> Played:
        """In a thread of its own, which `close` can leave waiting on the provider."""
        played = Future[Played]()

        def run() -> None:
            try:
                played.set_result(self._play(checkout, episode.case))
            except Exception as error:
                played.set_exception(error)

        if not self._closed.done():
            threading.Thread(target=run, daemon=True).start()
        wait([played, self._closed], return_when=FIRST_COMPLETED)
        if played.done():
            return played.result()
        return Played(Outcome(ending=Ending.WORKER_LOST, detail="The episode was stopped."))

    def release(self, checkout: Path) -> None:
        """Nothing is warm."""

    def close(self) -> None:
        if not self._closed.done():
            self._closed.set_result(None)

    def _play(self, checkout: Path, case: Case) -> Played:
        started, usage, retried = time.monotonic(), dict[str, Usage](), tuple[Ending, ...]()
        messages: list[Any] = []

        def ended(ending: Ending, code: str | None = None, detail: str = "") -> Played:
            outcome = Outcome(
                ending=ending,
                reward=float(code is None) if ending.scored else None,
                failure_code=code if ending.scored else None,
                detail=detail,
                usage=usage,
                retried_calls=retried,
                seconds=time.monotonic() - started,
            )
            return Played(outcome, messages)

        asked, expected = as_text(_cell(case, self.config.input)), _cell(case, self.config.expected)
        try:
            messages += self._messages(self._prompt(checkout), asked)
            reply = chat.complete(self.config.model, messages, retry=self._retry, accept_empty=True)
        except chat.CallError as error:
            usage["agent"], retried = error.usage, error.retried
            return ended(error.ending, error.ending.value, str(error))
        except UserError as error:  # `check` passed, so the candidate has removed or spoilt the prompt.
            return ended(Ending.ASSAY_ERROR, detail=str(error))
        usage["agent"], retried = reply.usage, reply.retried
        messages.append({"role": "assistant", "content": reply.text})
        try:
            code = self._grade(case, reply.text, usage)
        except chat.CallError as error:  # No failure of the judge's is the agent's.
            usage["judge"] = error.usage
            return ended(
                Ending.ASSAY_ERROR if error.ending.scored else error.ending, detail=f"Judge: {error}"
            )
        except UserError as error:  # An engine of the cascade is not the version that it was fitted on.
            return ended(Ending.CONFIGURATION, detail=str(error))
        note = "" if expected is None else f" Expected: {as_text(expected)}"
        messages.append({"role": "grader", "content": ("Wrong." if code else "Right.") + note})
        return ended(Ending.COMPLETED, code)

    def _grade(self, case: Case, reply: str, usage: dict[str, Usage]) -> str | None:
        config, expected = self.config, _cell(case, self.config.expected)
        state = {"input": _cell(case, config.input), "reply": reply}
        state |= {} if expected is None else {"expected": expected}
        if cascade := self._cascade:
            found = cascade.ask(case.fields | state if cascade.file.state else state, self._retry)
            usage["judge"] = found.usage
            if not found.answers:
                raise chat.CallError(
                    Ending.BAD_ANSWER, f"the reply of {found.engine} was refused", found.usage
                )
            given = {plain_label(answer.label) for answer in found.answers.values()}
            return None if given.issubset(map(plain_label, config.passing or ())) else "wrong_answer"
        if not self._judge:
            return failure(config, reply, expected)
        questions = {"good": Noul(instructions=config.criterion or AGREES)}
        judgment = judges.ask(self._judge, state, questions, tolerance=ROUNDED, retry=self._retry)
        usage["judge"] = judgment.usage
        if not judgment.admitted:
            raise chat.CallError(Ending.BAD_ANSWER, str(judgment.refusal), judgment.usage)
        return None if judgment.answers["good"].label == "true" else "wrong_answer"

    def _messages(self, prompt: str, asked: str) -> list[dict[str, str]]:
        if (place := "{{" + self.config.input + "}}") in prompt:
            return [{"role": "user", "content": prompt.replace(place, asked)}]
        return [{"role": "system", "content": prompt}, {"role": "user", "content": asked}]

    def _prompt(self, checkout: Path) -> str:
        name = self.config.prompt
        file = (checkout / name).resolve()
        if not (file.is_relative_to(checkout.resolve()) and file.is_file()):
            raise UserError(
                f"assay.prompt names {name}, which is no file of the commit. "
                "Commit it, and give its path from the top of the repository."
            )
        return decode(read_bytes(file, MAX_PROMPT_BYTES), Path(name))

    def _cases(self, path: Path, private: bool) -> list[Case]:
        columns = [
            self.config.input,
            *([] if self.config.criterion or self._cascade else [self.config.expected]),
        ]
        table = read_table(path, columns, private, verbatim=True)
        for row in table:
            for column in columns:
                if row.text(column) is None:
                    raise row.error(f"{column} is empty. Fill it in, or remove the row.")
        return cases_of(table)

    def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            self._closed.result(seconds)
            raise chat.CallError(Ending.WORKER_LOST, "The episode was stopped.")


def _cell(case: Case, column: str) -> Any:
    position = Header(case.fields).position(column)
    return None if position is None else list(case.fields.values())[position]
