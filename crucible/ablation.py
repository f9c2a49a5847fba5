"""`crucible ablate`: what each paragraph of the surface is worth, by screening edits that each remove one."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from artifacts.lock import exclusive
from artifacts.records import Records, campaign_folder
from artifacts.settings import read_settings
from assays.budget import BudgetGuard
from attestation.journal import Journal
from attestation.ledger import EditsMade, RoundPlanned, RoundPlayed
from contracts.base import digest
from contracts.contract import Budget
from contracts.errors import UserError
from contracts.evidence import Halt
from contracts.surface import in_surface
from crucible.campaign.home import Home
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.campaign.secrets import reachable_secrets
from crucible.campaign.setup import Setup, open_setup
from crucible.comparing.run import CompareConfig
from crucible.comparing.snapshot import snapshot
from crucible.search.preflight import is_regular, is_text
from crucible.search.screen.mixer import Mixer
from crucible.search.screen.policy import Edit, Left, Play, Screening, default_episodes
from crucible.search.screen.rounds import Rounds
from crucible.search.screen.splitting import paragraphs
from crucible.search.screen.weave import Hunk

NAME = "ablate"
STORE = ".ablations"
"""Each ablation has records of its own below this, so it is never taken for a campaign."""
MAX_PARTS = 48
"""Past that, neighbouring paragraphs are measured together."""


def ablate(
    file: Path,
    revision: str | None,
    episodes: int | None,
    margin: float,
    jobs: int | None,
    progress: Progress,
) -> dict[str, Any]:
    """The same call carries on, and a larger `episodes` adds to what was measured."""
    if not 0 < margin < 1:
        raise UserError("--margin is a fraction between 0 and 1, such as 0.03 for three points.")
    home = Home.of(file, NAME)
    named = read_settings(home.file, CompareConfig)
    config = named.model_copy(update={"name": NAME})  # Another name would change the seeds.
    name = named.name if "name" in named.model_fields_set else NAME
    room = campaign_folder(home.git_dir, STORE)
    with ExitStack() as stack:
        stack.enter_context(exclusive(room / "lock", "An ablation"))
        setup = stack.enter_context(open_setup(home, room, config))
        commit = setup.repository.resolve(revision) if revision else snapshot(setup.repository)
        if commit is None:
            raise UserError(f"{revision} is no commit of {home.root}. Name one such as HEAD, or name none.")
        contract, (parts, removals) = setup.contract(commit, Budget()), _parts(setup, commit)
        setup.runner.check(commit)
        key = digest([contract.id, [list(edit["hunks"]) for edit in removals.edits]])[:16]
        journal = Journal(
            setup.repository, stack.enter_context(closing(Records(home.git_dir, f"{STORE}/{key}")))
        )
        journal.state.head = commit
        if not journal.state.screening.edits:
            journal.record(removals)
        mixer, jobs = Mixer(setup.repository, contract, commit), jobs or config.jobs
        mixer.add(removals)
        measurer = Measurer(setup.runner, setup.packs, journal, jobs, progress, reachable_secrets(home))
        policy = Screening(contract.pack, contract.seed, jobs=jobs, adopting=False)
        for part in parts:
            policy.add(Edit(part["number"], 0))
        limit = episodes or config.budget.episodes or default_episodes(contract.pack)
        guard = BudgetGuard(config.budget.model_copy(update={"episodes": limit}), journal.spends["train"])
        progress.step(f"Measuring {len(parts)} parts", max(limit - guard.spend.episodes, 0))
        rounds = Rounds(contract, journal.records, mixer, measurer, setup.packs.train)
        halt = _measure(journal, policy, rounds, guard, limit)
        for part in parts:
            effect = policy.effect(part["number"])
            worth = [round(-value, 5) for value in effect] if effect else [None] * 3
            part |= dict(zip(("worth", "upper", "lower"), worth, strict=True))
        shorter: dict[str, Any] | None = None
        if cuts := _cuts(parts, margin):
            made, ref = mixer.candidate(cuts, commit, "Shorten the surface"), f"refs/crucible/shorter/{name}"
            setup.repository.update_refs([(ref, str(made.commit), setup.repository.ref(ref))])
            size = sum(part["characters"] for part in parts)
            left = sum(part["characters"] for part in parts if part["number"] not in cuts)
            shorter = {"commit": str(made.commit), "ref": ref, "characters": left, "was": size}
    return {
        "campaign": name,
        "commit": commit,
        "episodes": guard.spend.episodes,
        "spend": guard.spend.summary(),
        "level": 0.9,
        "margin": margin,
        "parts": [part | {"removed": part["number"] in cuts} for part in parts],
        "shorter": shorter,
        "stop_reason": "outage" if halt and halt.reason == "outage" else halt.detail if halt else "episodes",
        "stop_detail": f"The {halt.detail}" if halt and halt.reason == "outage" else None,
        "next": shorter and f"crucible compare {commit[:12]} {shorter['commit'][:12]} --margin {margin:g}",
    }


def _parts(setup: Setup, commit: str) -> tuple[list[dict[str, Any]], EditsMade]:
    """Each part as the document shows it, and the edits that remove them."""
    found = []
    for path, entry in setup.repository.entries(commit).items():
        if in_surface(path, setup.config.surface) and is_regular(entry):
            content = setup.repository.read_object(entry.sha)
            text = content.decode() + "\n" if is_text(content) else ""
            found += [(entry.mode, text, hunk) for hunk in paragraphs(path, text)]
    if not found:
        raise UserError(
            "The surface has no paragraph to measure. List tracked text or Markdown files in the campaign "
            'file, as in surface = ["prompt.md"].'
        )
    groups: dict[int, list[tuple[int, int, str, Hunk]]] = {}
    for place, each in enumerate(found):
        groups.setdefault(1 + place * min(len(found), MAX_PARTS) // len(found), []).append((place, *each))
    parts, edits = [], []
    for number, group in groups.items():
        (_, _, whole, first), text = group[0], "".join(text[h.start : h.end] for _, _, text, h in group)
        line = 1 + whole.count("\n", 0, first.start)
        parts.append(
            {
                "number": number,
                "path": first.path,
                "line": line,
                "text": text.strip(),
                "characters": len(text),
            }
        )
        hunks = [[place, mode, *hunk] for place, mode, _, hunk in group]
        edits.append({"number": number, "summary": f"{first.path}:{line}", "commit": None, "hunks": hunks})
    return parts, EditsMade(proposal=0, base=commit, on=[], edits=edits)


def _measure(
    journal: Journal, policy: Screening, rounds: Rounds, guard: BudgetGuard, limit: int
) -> Halt | None:
    planned = None
    for entry in journal.state.screening.history:
        if isinstance(entry, RoundPlanned):
            planned = entry
        elif isinstance(entry, RoundPlayed) and planned:
            policy.observe(rounds.observations(planned, entry.through))
            planned = None
    while True:
        if planned is None:
            if not isinstance(step := policy.next(Left(limit - guard.spend.episodes, 0, 0)), Play):
                return None
            journal.record(planned := rounds.plan(step.episodes))
        halt, through = rounds.play(planned, guard), journal.records.last_episode()[0]
        if halt and halt.reason == "outage":
            return halt
        policy.observe(rounds.observations(planned, through))
        if halt:
            return halt
        journal.record(RoundPlayed(through=through, seconds=0.0, effects={}))
        planned = None


def _cuts(parts: Sequence[dict[str, Any]], margin: float) -> set[int]:
    """Parts that are each surely worth less than the margin, and together about half of it at most."""
    cuts, lost = set[int](), 0.0
    cheap = [part for part in parts if part["upper"] is not None and part["upper"] <= margin]
    for part in sorted(cheap, key=lambda part: part["worth"] / part["characters"]):
        if lost + max(part["worth"], 0) <= margin / 2:
            cuts.add(part["number"])
            lost += max(part["worth"], 0)
    return cuts
