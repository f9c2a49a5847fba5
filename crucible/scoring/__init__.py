"""The rule on two result sets that already exist. Nothing is run, stored or moved."""

from crucible.scoring.pairing import score
from crucible.scoring.results import Results, Selection
from crucible.scoring.sources import read_results

__all__ = ["Results", "Selection", "read_results", "score"]
