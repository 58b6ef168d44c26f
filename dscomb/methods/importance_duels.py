"""For one level of overfitting, a duel for each classifier that it must win to be picked there.

`kernels/tilts.py` defines duels. Any rival is valid; a strong one wastes fewer draws.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logsumexp

from dscomb.kernels.bits import all_ones, count_common
from dscomb.kernels.jit import Floats, Integers, Words
from dscomb.kernels.tilts import Tilts, tilt
from dscomb.methods.importance_census import Census, Columns
from dscomb.methods.selection import Job, Learner
from dscomb.results.law import Statistic

_SEARCHES = 32  # for a better rival, at most
_PATIENCE = 6  # searches in a row that find none
_LOG_GAIN = 0.7  # a new rival must halve a cap
_LOG_MINOR = -7  # caps that together are this share of the total keep their rivals
_LOG_NOTHING = -50  # and these are left out: no float could draw them


class Duels(NamedTuple):
    """All but `rivals` go by classifier."""

    rivals: Words
    columns: Integers
    rival: Integers
    groups: Integers
    cuts: Integers
    margins: Integers
    log_caps: Floats
    logits: Floats
    free: Integers

    @property
    def log_total(self) -> float:
        """Of the caps, which bounds Q at this level."""
        return float(logsumexp(self.log_caps)) if len(self.log_caps) else -np.inf

    def count_won(self, matrix: Columns, masks: Words) -> Integers:
        """How many of the duels are won on each partition."""
        won = np.zeros(len(masks), np.int64)
        rivals = np.array([count_common(masks, rival) for rival in self.rivals])
        for which, lanes, s in matrix.shared(self.columns, masks):
            wins = s <= self.cuts[which, None]
            s += self.margins[which, None]
            won[lanes] += (wins & (s <= rivals[self.rival[which], lanes])).sum(axis=0)
        return won

    def attempt(self, l: int, n_tries: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
        """The duel and the train count of each group, for the tries that succeed.

        Each try gives each won outcome with its uniform chance over the total of the caps.
        """
        shares = np.exp(self.log_caps - self.log_caps.max())
        a = np.arange(len(shares)).repeat(rng.multinomial(n_tries, shares / shares.sum()))
        is_free = self.free[a, None] == np.arange(4)
        counts = rng.binomial(np.where(is_free, 0, self.groups[a]), expit(self.logits[a]))
        counts[is_free] = rest = l - counts.sum(axis=1)
        is_won = (counts[:, 1] + counts[:, 3] <= self.cuts[a]) & (
            counts[:, 1] + self.margins[a] <= counts[:, 2]
        )
        is_won &= (rest >= 0) & (rest <= self.groups[a, self.free[a]])
        a, counts, is_free, rest = a[is_won], counts[is_won], is_free[is_won], rest[is_won]
        sizes, logits = self.groups[a], self.logits[a]
        drawn = np.where(is_free, 0, counts * logits - sizes * np.logaddexp(0, logits)).sum(axis=1)
        uniform = _log_choose(sizes[is_free], rest) - _log_choose(self.groups[0].sum(), l)
        is_kept = rng.random(len(a)) < np.exp(uniform - drawn - self.log_caps[a])
        return a[is_kept], counts[is_kept]


def _log_choose(n: Integers, count: Integers | int) -> Floats:
    logs: Floats = gammaln(n + 1) - gammaln(count + 1) - gammaln(n - count + 1)
    return logs


def _groups(L: int, m: Integers, rival_m: Integers, common: Integers) -> Integers:
    return np.stack([L - m - rival_m + common, m - common, rival_m - common, common], axis=1)


def _margins(learner: Learner, groups: Integers) -> Integers:
    """1 where the rival wins a tie."""
    lead = {"pessimistic": 1, "optimistic": -1}.get(learner, 0) * (groups[:, 2] - groups[:, 1])
    return (lead > 0).astype(np.int64)


def _strongest(job: Job, m: int, cut: int, groups: Integers) -> int:
    """The rival most likely to beat a classifier that just makes its cut, by a normal law."""
    L, l = job.n_objects, job.train_size
    s = min(cut, m * l / L)
    wrong, right = (s + 0.5) / (m + 1), (l - s + 0.5) / (L - m + 1)  # chances to be in train
    own, rivals = groups[:, 1], groups[:, 2]
    lag = own * wrong - rivals * right + _margins(job.learner, groups) - 0.5
    scatter = own * wrong * (1 - wrong) + rivals * right * (1 - right)
    return int((lag / np.sqrt(scatter + 1e-9)).argmax())


def arrange_duels(
    job: Job, matrix: Columns, census: Census, level: int, rng: np.random.Generator
) -> Duels:
    """`level` is a numerator of overfitting. All start against the classifier with the fewest
    errors. Then those with large caps look for a stronger rival, which the others may take too.
    """
    (columns, m), L, l = census, job.n_objects, job.train_size
    slope, drop, _ = Statistic.OVERFITTING.scale(L, l)
    cuts = np.minimum((slope * m - level) // drop, m)

    def against(vector: Words, which: Integers) -> tuple[Integers, Tilts]:
        common = matrix.common(columns[which], vector)
        groups = _groups(L, m[which], count_common(vector[None], vector), common)
        return groups, tilt(groups, cuts[which], _margins(job.learner, groups), L, l)

    # The most overfitted needs to beat nobody, and so meets one that errs everywhere.
    is_erm = job.learner != "discrepancy"
    rivals = [(matrix.vectors(columns[[m.argmin()]]) if is_erm else all_ones(L))[0]]
    (groups, tilts), rival = against(rivals[0], np.arange(len(m))), np.zeros_like(m)
    caps, idle = tilts.log_caps, 0
    for _ in range(_SEARCHES * is_erm):
        if idle == _PATIENCE or caps.max() == -np.inf:
            break
        shares = np.exp(caps - logsumexp(caps))
        a = rng.choice(len(m), 1, p=shares)
        common = matrix.common(columns, matrix.vectors(columns[a])[0])
        b = _strongest(job, m[a].item(), cuts[a].item(), _groups(L, m[a], m, common))
        [vector], idle = matrix.vectors(columns[[b]]), idle + 1
        if against(vector, a)[1].log_caps < caps[a] - _LOG_GAIN:
            which = np.flatnonzero(shares * len(m) > np.exp(_LOG_MINOR))
            new_groups, new = against(vector, which)
            gains = new.log_caps < caps[which] - _LOG_GAIN
            for old, values in zip((groups, *tilts), (new_groups, *new), strict=True):
                old[which[gains]] = values[gains]
            rival[which[gains]], idle = len(rivals), 0
            rivals.append(vector)
    kept = caps > caps.max() + _LOG_NOTHING - np.log(len(m))
    by_classifier = columns, rival, groups, cuts, _margins(job.learner, groups), *tilts
    return Duels(np.array(rivals), *(values[kept] for values in by_classifier))
