"""What the recent episodes say of each family of tasks, and of each edit.

An episode has a hidden score, which is the sum of normal terms:

- a level, and how easy its family and its task are;
- its seed's luck, which all mixes share, and its own luck;
- for each edit that is on, a shift of every task, and a shift of this family alone.

The reward is 0 below a band of scores, 1 above it, and rises evenly within it. The band has no width if all
rewards are 0 or 1. The variance of each term is learnt, so an evaluator that repeats itself is found to have
no luck, and playing a task again then counts for nothing. An edit's shift comes from one of a few kinds,
from ruinous to very good. Their shares, their size and a shift common to all edits are learnt too: that is
how good this producer's edits tend to be.

The fit is expectation propagation (Minka, 2001): each reward and each edit's prior is stood in for by a
normal factor, called a site, and the sites are refined a little after every round.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfcx, logsumexp, ndtr, ndtri, softmax

from contracts.contract import Pack
from contracts.statistics import Families, Floats, Integers

SHIFTS = np.array([-2.0, -0.6, -0.27, -0.11, -0.04, 0.0, 0.04, 0.11, 0.27, 0.6])
SPREADS = np.array([1.0, 0.25, 0.11, 0.05, 0.025, 0.01, 0.025, 0.05, 0.11, 0.3])
"""The kinds of edit. Scores have unit variance, so a shift of 0.1 is worth up to 4 points."""
LOG_SIZES, SIZE_DOUBT = np.linspace(-2.8, 0.4, 9), 0.7
"""What all those may be multiplied by, and the spread of the normal prior on it."""
PARTS = np.array([0.3, 0.25, 0.05, 0.4, 0.01])
"""First guesses at the variances: family, task, seed, episode, and an edit's shift of one family."""
WINDOW = 1200
"""Episodes that are remembered. Older ones speak of edits that are settled, and of an older draft."""
DEPTH, DEEPEST = 24, 300
"""The most of them for one family, where families are many and where they are few. The fit is cubic in it."""
SWEEPS = 2
EPISODE_STEP, EDIT_STEP, PART_STEP, SIZE_STEP = 0.7, 0.5, 0.5, 0.3
"""How far each goes to its new value in a sweep. All move at once, so whole steps would swing."""
STRENGTH = 15.0
"""The prior shares of the kinds weigh as much as this many edits."""


class Prior(NamedTuple):
    shares: tuple[float, ...]
    """Of each kind."""
    common: float
    """The spread of a shift that all edits have in common."""


ON_REWARD = Prior((0.01, 0.02, 0.07, 0.11, 0.11, 0.36, 0.12, 0.12, 0.06, 0.02), 0.025)
ON_A_CHECK = Prior((0.04, 0.03, 0.02, 0.0, 0.0, 0.86, 0.0, 0.0, 0.03, 0.02), 0.001)


class Observation(NamedTuple):
    """One screening episode."""

    edits: frozenset[int]
    """Every edit that was on, adopted ones included."""
    task: int
    """A position in the pack."""
    trial: int
    reward: float | None
    """None if the episode was not scored."""
    failed_checks: frozenset[str] = frozenset()
    broke: bool = False
    """It ended in an error that the edits could have caused, whether or not that was scored."""


class Effect(NamedTuple):
    """What an edit adds to the mean reward, with a 90% credible interval."""

    effect: float
    lower: float
    upper: float


class Belief(NamedTuple):
    effect: Effect
    upside: float
    """The mean of the effect, counting a loss as 0."""
    harmful: float
    """The chance that it is of a kind that does plain harm."""

    @property
    def mean(self) -> float:
        return self.effect.effect

    @property
    def width(self) -> float:
        return self.effect.upper - self.effect.lower

    @property
    def downside(self) -> float:
        return max(self.upside - self.mean, 0.0)


class _Blocks(NamedTuple):
    """The episodes family by family, padded to one length. Families are independent, given the shifts."""

    families: Integers
    rows: Integers
    real: NDArray[np.bool_]
    design: Floats
    """Which edits were on, and last a column of ones for the level."""
    alike: Floats
    """For each of the `PARTS`, how much of it each two episodes share."""


class _Fit(NamedTuple):
    """The posterior under the present sites."""

    mean: Floats
    """Of the shifts, and last of the level."""
    slope: Floats
    curvature: Floats
    """The first and, negated, the second derivative of the log evidence in the prior means of the shifts."""
    inverse: Floats
    """Of each family's covariance."""
    pull: Floats
    """The residuals, times that inverse."""
    precision: Floats
    """Of each episode, given all the others."""


class Model:
    def __init__(self, pack: Pack, prior: Prior = ON_REWARD, window: int = WINDOW) -> None:
        families = Families(pack)
        self._family, self._sizes = families.of_task, np.bincount(families.of_task)
        self._window, self._depth = window, min(max(DEPTH, 3 * window // (2 * families.count)), DEEPEST)
        self._prior, self._shares, self._parts = prior, np.array(prior.shares), PARTS
        self._edits: list[int] = []
        self._on = np.zeros((0, 0), bool)
        self._rows = np.zeros((0, 5))
        """Of each episode: the task, trial and reward, and its site's mean and variance."""
        self._sites = np.zeros((2, 0))
        """The mean and variance of each edit's site."""
        self._band, self._size = 0.0, 1.0
        self.beliefs: dict[int, Belief] = {}
        """A dropped edit keeps its last one. An adopted edit's changes only for a sharper one."""
        self.rewards: Floats = np.full(families.count, 0.5)
        """Of each family, under the recent mixes."""
        self._usual_sway = 1.0
        self.promise = self.usual_effect = 0.0
        """The upside, and the mean effect, of an edit that has not been proposed yet."""
        self.worth: Floats = np.ones(families.count)
        """How much one more episode of each family would tell."""
        self._slope = 0.4
        """The mean reward that one unit of score is worth, near the draft."""

    @property
    def luck(self) -> float:
        """The share of the scores' variance that playing the same mix and task again would draw anew."""
        return float(self._parts[2:4].sum())

    def sway(self, edit: int) -> float:
        """How far the edit is expected to move the scores, up or down."""
        belief = self.beliefs.get(edit)
        return (belief.upside + belief.downside) / self._slope if belief else self._usual_sway

    def observe(self, episodes: Sequence[Observation], waiting: Sequence[int], draft: frozenset[int]) -> None:
        """Take in a round, and form beliefs about the edits that are waiting. No reward counts as 0."""
        if not episodes:
            return
        self._remember(episodes, waiting)
        blocks = self._blocks()
        for _ in range(SWEEPS):
            fit = self._fit(blocks)
            self._refine_episodes(blocks, fit)
            kinds = self._refine_edits(fit)
            self._refine_parts(blocks, fit)
        self._weigh_families(blocks, fit, draft)
        self._form_beliefs(waiting, draft, fit, kinds)

    def _kinds(self) -> tuple[Floats, Floats]:
        return self._size * SHIFTS, self._size * SPREADS

    def _remember(self, episodes: Sequence[Observation], waiting: Sequence[int]) -> None:
        new = sorted(set(waiting) - set(self._edits))
        edits = self._edits + new
        mixes = {mix: [edit in mix for edit in edits] for mix in {each.edits for each in episodes}}
        added = np.array([mixes[each.edits] for each in episodes], bool)
        on = np.vstack([np.pad(self._on, ((0, 0), (0, len(new)))), added])[-self._window :]
        rows = [(each.task, each.trial, each.reward or 0.0, 0.0, math.inf) for each in episodes]
        table = np.vstack([self._rows, rows])[-self._window :]
        family = self._family[table[:, 0].astype(int)]
        order = np.argsort(family, kind="stable")
        since = np.searchsorted(family[order], family[order], side="right") - np.arange(len(order))
        kept = np.sort(order[since <= self._depth])
        on, self._rows = on[kept], table[kept]
        live = np.isin(edits, waiting) | (on.any(axis=0) & ~on.all(axis=0))
        self._on, self._edits = on[:, live], np.array(edits, int)[live].tolist()
        shifts, spreads = self._kinds()
        usual = np.array(_moments(self._shares, shifts, spreads**2))
        self._sites = np.hstack([self._sites, np.tile(usual[:, None], len(new))])[:, live]

        _, _, rewards, means, variances = self._rows.T
        within = (rewards > 0) & (rewards < 1)
        self._band = min(max(2 * ndtri(0.5 + within.mean() / 2), 0.01), 1 / (rewards.std() + 0.01))
        unfitted = np.isinf(variances)
        means[unfitted], variances[unfitted] = (rewards[unfitted] - 0.5) * (self._band + 2.5), 1.5
        means[within], variances[within] = (rewards[within] - 0.5) * self._band, 0.0

    def _blocks(self) -> _Blocks:
        family = self._family[self._rows[:, 0].astype(int)]
        families, counts = np.unique(family, return_counts=True)
        real = np.arange(counts.max()) < counts[:, None]
        rows = np.zeros(real.shape, int)
        rows[real] = np.argsort(family, kind="stable")
        design = np.dstack([self._on[rows] & real[..., None], real]).astype(float)
        task, trial, on = self._rows[rows, 0], self._rows[rows, 1], design[..., :-1]
        same_family = real[:, :, None] & real[:, None]
        same_task = same_family & (task[:, :, None] == task[:, None])
        same_seed = same_task & (trial[:, :, None] == trial[:, None])
        itself = same_family & np.eye(real.shape[1], dtype=bool)
        alike = np.stack([same_family, same_task, same_seed, itself, on @ on.mT])
        return _Blocks(families, rows, real, design, alike)

    def _fit(self, blocks: _Blocks) -> _Fit:
        real, diagonal = blocks.real, np.arange(blocks.real.shape[1])
        covariance = np.tensordot(self._parts, blocks.alike, 1)
        covariance[:, diagonal, diagonal] += np.where(real, self._rows[blocks.rows, 4], 1.0)
        inverse, scores = np.linalg.inv(covariance), self._rows[blocks.rows, 3] * real
        solved = inverse @ blocks.design
        flat, prior_mean = solved[real], np.append(self._sites[0], 0.0)
        prior = np.diag(np.append(self._sites[1], 1.0 + self._band**2 / 12))
        prior[:-1, :-1] += self._prior.common**2
        prior_precision = np.linalg.inv(prior)
        posterior = np.linalg.inv(prior_precision + blocks.design[real].T @ flat)
        mean = posterior @ (flat.T @ scores[real] + prior_precision @ prior_mean)
        return _Fit(
            mean,
            (prior_precision @ (mean - prior_mean))[:-1],
            (prior_precision - prior_precision @ posterior @ prior_precision)[:-1, :-1],
            inverse,
            (inverse @ scores[..., None])[..., 0] - solved @ mean,
            inverse[:, diagonal, diagonal][real] - (flat @ posterior * flat).sum(axis=1),
        )

    def _refine_episodes(self, blocks: _Blocks, fit: _Fit) -> None:
        """A reward of 0 or 1 cuts off one side of the score that the other episodes predict."""
        rows = blocks.rows[blocks.real]
        _, _, reward, mean, variance = self._rows[rows].T
        centre = mean - fit.pull[blocks.real] / fit.precision
        spread, side = np.sqrt(np.maximum(1 / fit.precision - variance, 1e-3)), np.sign(reward - 0.5)
        z = (side * centre - self._band / 2) / spread
        hazard = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2))
        cut = np.clip(hazard * (hazard + z), 1e-4, 0.999)
        old, new = (1 - EPISODE_STEP) / (variance + 1e-3), EPISODE_STEP / (spread**2 * (1 / cut - 1) + 1e-3)
        blended = old * mean + new * (centre + side * spread * hazard / cut), np.ones_like(old)
        outside = (reward == 0) | (reward == 1)
        self._rows[rows[outside], 3:] = (np.stack(blended) / (old + new)).T[outside]

    def _refine_edits(self, fit: _Fit) -> tuple[Floats, Floats, Floats]:
        """For each edit and kind: its chance, and the mean and variance of the shift if it is that kind."""
        (mean, variance), curvature = self._sites, fit.curvature.diagonal()
        # With its own site taken out, the evidence on a shift x is exp(push x - info x² / 2).
        rest = np.maximum(1 - variance * curvature, 1e-6)
        info, push = (curvature / rest)[:, None], ((fit.slope + curvature * mean) / rest)[:, None]
        self._refine_size(push, info)
        shifts, spreads = self._kinds()
        likelihood = softmax(_evidence(push, info, shifts, spreads), axis=1) + 1e-200
        scale = 1 + spreads**2 * info
        for _ in range(3):
            chances = likelihood * self._shares / (likelihood @ self._shares)[:, None]
            counts = chances.sum(axis=0) + STRENGTH * np.array(self._prior.shares)
            self._shares = counts / counts.sum()
        means, variances = (shifts + spreads**2 * push) / scale, spreads**2 / scale
        (first, second), info, push = _moments(chances, means, variances), info[:, 0], push[:, 0]
        own = np.clip(second / np.maximum(1 - second * info, 1e-6), 1e-6, 2.0)
        centre = np.clip(first * (1 + own * info) - own * push, -3, 3)
        self._sites += EDIT_STEP * (np.stack([centre, own]) - self._sites)
        return chances, means, variances

    def _refine_size(self, push: Floats, info: Floats) -> None:
        sizes = np.exp(LOG_SIZES)[:, None, None]
        evidence = logsumexp(_evidence(push, info, sizes * SHIFTS, sizes * SPREADS), axis=2, b=self._shares)
        weights = softmax(evidence.sum(axis=1) - (LOG_SIZES / SIZE_DOUBT) ** 2 / 2)
        self._size *= (math.exp(weights @ LOG_SIZES) / self._size) ** SIZE_STEP

    def _refine_parts(self, blocks: _Blocks, fit: _Fit) -> None:
        """A variance grows if the residuals that share its term agree more than it leads one to expect."""
        seen = np.tensordot(blocks.alike, fit.pull[:, :, None] * fit.pull[:, None], 3)
        expected = np.tensordot(blocks.alike, fit.inverse, 3)
        expected *= fit.precision.sum() / expected[3]  # The shifts have explained the rest.
        growth = (seen * self._parts + PARTS / self._parts) / (expected * self._parts + 1)
        parts = self._parts * growth**PART_STEP
        self._parts = np.maximum(parts / parts[:4].sum(), 1e-3)

    def _weigh_families(self, blocks: _Blocks, fit: _Fit, draft: frozenset[int]) -> None:
        family, task, _, _, own = self._parts
        played, usual = blocks.families, self._on[-48:].mean(axis=0)
        between = family + task / self._sizes
        base, shifts = np.full(len(between), fit.mean[-1]), np.tile(fit.mean[:-1], (len(between), 1))
        base[played] += between[played] * fit.pull.sum(axis=1)
        shifts[played] += own * (fit.pull[:, None] @ blocks.design)[:, 0, :-1]
        known = 1 / between
        known[played] += (blocks.real / (self._rows[blocks.rows, 4] + self.luck)).sum(axis=1)
        spread = np.sqrt(1 - between + 1 / known + shifts**2 @ (usual * (1 - usual)))
        reward, slope = self._reward(base + shifts @ usual, spread)
        self.rewards = reward
        # Failing families count for more than their information, as a narrow fix can show nowhere else.
        self.worth = (slope**2 / (reward * (1 - reward) + 1e-3) + 0.08) * (1.05 - reward) ** 0.4
        _, slope = self._reward(base + shifts @ (usual + np.isin(self._edits, list(draft))) / 2, spread)
        self._slope = max(float(slope.mean()), 1e-6)

    def _reward(self, score: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The mean reward of a normal score, and its derivative."""
        low, high = score + self._band / 2, score - self._band / 2
        reward = (_above_zero(low, spread) - _above_zero(high, spread)) / self._band
        return reward.clip(0, 1), (ndtr(low / spread) - ndtr(high / spread)) / self._band

    def _form_beliefs(
        self, waiting: Sequence[int], draft: frozenset[int], fit: _Fit, kinds: tuple[Floats, ...]
    ) -> None:
        common, slope = self._prior.common**2, self._slope
        shift, doubt = common * fit.slope.sum(), max(common - common**2 * fit.curvature.sum(), 0.0)
        shifts, spreads = self._kinds()
        shifts, spreads = shifts + shift, np.sqrt(spreads**2 + doubt)
        gain = float(self._shares @ _above_zero(shifts, spreads))
        usual = float(self._shares @ shifts)
        self.promise, self.usual_effect, self._usual_sway = slope * gain, slope * usual, 2 * gain - usual
        tried = np.flatnonzero(np.isin(self._edits, [*waiting, *draft]) & self._on.any(axis=0))
        chances, means, variances = (each[tried] for each in kinds)
        means, spreads = slope * (means + shift), slope * np.sqrt(variances + doubt)
        mean, upside = (chances * means).sum(axis=1), (chances * _above_zero(means, spreads)).sum(axis=1)
        effects = np.column_stack([mean, *_interval(chances, means, spreads)]).clip(-1, 1)
        harmful = chances[:, SHIFTS < -0.2].sum(axis=1)
        for at, effect, *rest in zip(tried, effects.tolist(), upside.tolist(), harmful.tolist(), strict=True):
            edit, belief = self._edits[at], Belief(Effect(*effect), *rest)
            if edit not in draft or belief.width < self.beliefs.get(edit, belief).width:
                self.beliefs[edit] = belief


def _evidence(push: Floats, info: Floats, mean: Floats, spread: Floats) -> Floats:
    """The log of the mean of exp(push x - info x² / 2) for a normal x."""
    scale = 1 + spread**2 * info
    evidence: Floats = ((spread * push) ** 2 + 2 * mean * push - mean**2 * info) / scale - np.log(scale)
    return evidence / 2


def _moments(chances: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of a mixture."""
    mean = (chances * means).sum(axis=-1)
    return mean, (chances * (means**2 + variances)).sum(axis=-1) - mean**2


def _above_zero(mean: Floats, spread: Floats) -> Floats:
    """The mean of max(x, 0) for a normal x."""
    z = mean / spread
    above: Floats = spread * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
    return above


def _interval(chances: Floats, means: Floats, spreads: Floats) -> Floats:
    """The 5% and 95% points of each mixture, by bisection. They lie within 4.4 deviations of its mean."""
    mean, variance = _moments(chances, means, spreads**2)
    ends, step = np.stack([mean, mean]), 2.2 * np.sqrt(variance)
    for _ in range(10):
        below = (chances * ndtr((ends[..., None] - means) / spreads)).sum(axis=2)
        ends, step = ends + np.where(below < [[0.05], [0.95]], step, -step), step / 2
    return ends
