"""Every reason that a verdict can give, in plain words. A code may carry a subject: `check_failed:safety`."""

REASONS = {
    # The rule
    "worse": "The candidate did worse than the head.",
    "not_shown": "The episodes do not show that the candidate is better than the head.",
    "margin_not_shown": "The episodes do not show that the candidate is within the margin of the head.",
    "margin_used_up": "The episodes do not show that the candidate is within the margin of the start.",
    "saving_not_shown": "The episodes do not show that the candidate lowers {}.",
    "use_unknown": "Some episodes did not report {}, so no saving can be shown.",
    "task_broken": "The candidate did worse on the task '{}', which must never break.",
    "unreachable": "No result of the remaining episodes could have passed the rule.",
    "below_min_improvement": "The gain is smaller than the rule's min_improvement.",
    "below_min_mean": "The candidate's mean reward is below the rule's min_mean.",
    "check_failed": "The candidate was vetoed by the check '{}'.",
    "check_failed:frozen_files": "While the candidate ran, a tracked file outside the surface was changed.",
    "rests_on_faults": "The candidate passes only thanks to episodes that were played again after errors.",
    # The evidence
    "coverage_incomplete": "Some planned episodes have no result.",
    "rests_on_lost": "The episodes that were lost could have changed the verdict.",
    "too_many_lost": "More than a tenth of the episodes were lost.",
    "mismatch": "The evidence does not match the contract in {}.",
    "duplicate_row": "The {} has two results for the same task and trial.",
    # The producer and preflight
    "producer_failed": "The producer ended with an error.",
    "producer_timeout": "The producer was stopped at its timeout_seconds.",
    "no_change": "The producer changed nothing.",
    "not_one_commit": "The producer's history is not one readable commit on top of the head.",
    "outside_surface": "The candidate changes a path outside the surface.",
    "surface_deleted": "The candidate deletes a file that the surface lists by name.",
    "not_regular_file": "The candidate changes a symlink, a submodule or another special file.",
    "mode_change": "The candidate changes whether a file is executable.",
    "git_file": "The candidate changes .gitattributes or .gitmodules.",
    "odd_path": "The candidate adds a path that is not printable UTF-8, is too long, or is reserved by git.",
    "not_text": "The candidate holds a file that is not UTF-8 text.",
    "holds_key": "The candidate holds the value of a key that the producer was given.",
    "too_many_files": "The producer left more files than a candidate may change.",
    "too_many_lines": "The candidate changes more lines than the budget's changed_lines.",
    "too_many_bytes": "The candidate changes more bytes than the budget's changed_bytes.",
    # The run
    "infrastructure_fault": "An episode failed for reasons outside the agent, and no retry was left.",
    "outage": "The provider or the assay stopped working, and no retry could help.",
    "budget_exhausted": "The budget ran out before the attempt was decided.",
    "duplicate_candidate": "The same change was already judged on this head.",
    "interrupted": "The run was interrupted before the attempt was decided.",
    "seal_interrupted": "The sealed test was interrupted, and another release cannot carry it on.",
}


def explain(code: str) -> str:
    """A sentence for people. A code from elsewhere, such as an assay's own, is returned as it is."""
    name, _, subject = code.partition(":")
    return REASONS.get(code, REASONS[name]).format(subject) if name in REASONS else code
