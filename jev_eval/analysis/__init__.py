"""Every number of a study, as pure functions from admitted judgments to plain JSON."""

from jev_eval.analysis.curves import curves
from jev_eval.analysis.document import analyse
from jev_eval.analysis.fits import Fits, fit
from jev_eval.analysis.records import AnalysisOptions, Document, ItemJudgment, Status, Variant
from jev_eval.analysis.scores import Scoring, analyse_scores

__all__ = [
    "AnalysisOptions",
    "Document",
    "Fits",
    "ItemJudgment",
    "Scoring",
    "Status",
    "Variant",
    "analyse",
    "analyse_scores",
    "curves",
    "fit",
]
