"""`crucible seal`."""

from functools import partial
from pathlib import Path
from typing import Any

from attestation import bundle, sealed
from contracts.errors import UserError
from crucible.campaign import status
from crucible.campaign.freezing import binding_contract, check_design, freeze
from crucible.campaign.home import Home
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.campaign.setup import writing


def seal(home: Home, folder: Path | None, jobs: int | None, progress: Progress) -> dict[str, Any]:
    offered = bundle.read_bundle(folder) if folder else None
    with writing(home) as (setup, journal):
        if not sealed.close_interrupted(journal):
            if not setup.packs.sealed:
                raise UserError(
                    "This campaign has no sealed tasks. Name them as tasks.sealed in a new campaign."
                )
            pack = setup.pack(setup.packs.sealed)
            sealed.require_unspent(journal, pack)
            train = binding_contract(setup, journal)
            if journal.state.generation:
                check_design(train.for_seal(pack))
                freeze(journal, train, journal.state.budget)
            setup.runner.check(str(train.start))
            measurer = Measurer(setup.runner, setup.packs, journal, jobs or setup.config.jobs, progress)
            sealed.run(
                journal, train.for_seal(pack), offered, partial(measurer.canary, train), measurer.sealed
            )
        return status.document(home, journal.records, journal.state, journal.spends)
