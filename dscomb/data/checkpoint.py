"""Checkpoints: the values of tasks, saved under a hash of everything that they depend on."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import xxhash

from dscomb.data.drafts import METADATA
from dscomb.data.places import PathLike, Place, as_place
from dscomb.data.record_files import LostRecordError, load, save
from dscomb.data.rows import BitRows, digest_arrays
from dscomb.data.tasks import Lazy, compute, session, spans, task

Index = tuple[int, ...]

_FOLDER = "dscomb-checkpoint-1"  # with the format's version
_MARKER = "about.txt"
_ABOUT = b"Finished parts of dscomb runs. Delete this folder and they are computed again.\n"
_RECORD = re.compile(r"([a-z]+-[0-9a-f]{32})((?:-[0-9]+)*)")
_DELETIONS = 64  # in a task


@dataclass(frozen=True)
class _Visible:
    folder: Place

    def __call__(self) -> None:
        with self.folder.checking():
            if not (self.folder / _MARKER).exists():
                raise OSError(f"It does not see the checkpoint {self.folder}.")


class Records:
    """The saved values of one kind of task on one subject, each under a few whole numbers.

    This class keeps nothing, and so serves calls without a checkpoint.
    """

    @property
    def known(self) -> set[Index]:
        """What an earlier run has left."""
        return set()

    def load[T](self, index: Index, rebuild: Callable[[Any], T] | None = None) -> Lazy[T]:
        raise KeyError(index)

    def saved[T](
        self, index: Index, plan: Lazy[T], rebuild: Callable[[Any], T] | None = None
    ) -> Lazy[T]:
        """The plan's value: read if it is known, and else written by the task that computes it."""
        return plan

    def forget(self, is_obsolete: Callable[[Index], bool]) -> None:
        """Have these records deleted at the next `tidy`."""


NO_RECORDS = Records()


class _StoredRecords(Records):
    def __init__(self, checkpoint: _Checkpoint, subject: str) -> None:
        self._checkpoint, self._subject = checkpoint, subject
        self._planned: set[Index] = set()

    @property
    def known(self) -> set[Index]:
        return self._checkpoint.listed[self._subject]

    def _place(self, index: Index) -> Place:
        return self._checkpoint.folder / "-".join([self._subject, *map(str, index)])

    def load[T](self, index: Index, rebuild: Callable[[Any], T] | None = None) -> Lazy[T]:
        return Lazy(load, (self._place(index), rebuild), self._checkpoint.check)

    def saved[T](
        self, index: Index, plan: Lazy[T], rebuild: Callable[[Any], T] | None = None
    ) -> Lazy[T]:
        if index in self.known:
            return self.load(index, rebuild)
        assert plan.function is not None
        self._planned.add(index)
        # Under the function's name, by which Dask learns how long such tasks take.
        saving = update_wrapper(partial(save, self._place(index), plan.function), plan.function)
        return Lazy(saving, plan.arguments, self._checkpoint.check)

    def forget(self, is_obsolete: Callable[[Index], bool]) -> None:
        obsolete = set(filter(is_obsolete, self.known | self._planned))
        self.known.difference_update(obsolete)
        self._planned -= obsolete
        self._checkpoint.obsolete += map(self._place, obsolete)


class _Checkpoint:
    def __init__(self, store: Place) -> None:
        if store.exists() or (store / METADATA).exists():
            raise ValueError(f"{store} holds other data. Give the checkpoint a folder of its own.")
        self.folder = store / _FOLDER
        self.check = _Visible(self.folder)
        (self.folder / _MARKER).write(_ABOUT)  # fails now if the records would
        self.listed: dict[str, set[Index]] = defaultdict(set)
        for match in filter(None, map(_RECORD.fullmatch, self.folder.names())):
            self.listed[match[1]].add(tuple(map(int, match[2].split("-")[1:])))
        self.drafts: list[Records] = []
        self.obsolete: list[Place] = []
        self._digests: WeakKeyDictionary[BitRows, str] = WeakKeyDictionary()

    def digest(self, value: Any) -> str:
        if isinstance(value, np.ndarray):
            return digest_arrays(value)
        if not isinstance(value, BitRows):
            return xxhash.xxh3_128_hexdigest(json.dumps(value, default=self.digest).encode())
        if value not in self._digests:
            self._digests[value] = self.digest([value.n_bits, *value.content()])
        return self._digests[value]


_active: ContextVar[_Checkpoint | None] = ContextVar("checkpoint", default=None)


def records(kind: str, *subject: Any) -> Records:
    """`subject` is all that the values depend on: rows, arrays, and whatever JSON can hold."""
    checkpoint = _active.get()
    if checkpoint is None:
        return NO_RECORDS
    return _StoredRecords(checkpoint, f"{kind}-{checkpoint.digest(list(subject))}")


def drafts(kind: str, *subject: Any) -> Records:
    """Records of steps on the way, which `tidy` deletes once their outcome is saved."""
    found = records(kind, *subject)
    if checkpoint := _active.get():
        checkpoint.drafts.append(found)
    return found


def in_drafts[T](slices: list[Lazy[T]], kind: str, *subject: Any) -> list[Lazy[T]]:
    """The slices of one step, each of them saved. A step of one slice is too quick for that."""
    if len(slices) < 2:
        return slices
    saving = drafts(kind, *subject, len(slices))
    return [saving.saved((index,), plan) for index, plan in enumerate(slices)]


def _delete(places: Iterable[Place]) -> None:
    for place in places:
        place.delete()


def tidy(*, with_drafts: bool = False) -> None:
    """Delete the records that were forgotten."""
    if checkpoint := _active.get():
        while with_drafts and checkpoint.drafts:
            checkpoint.drafts.pop().forget(lambda _: True)
        places, checkpoint.obsolete = checkpoint.obsolete, []
        groups = spans(len(places), _DELETIONS)
        compute([task(_delete, places[i:j]) for i, j in groups], "Tidying the checkpoint")


def resume[T](work: Callable[[], T], checkpoint: PathLike | None) -> T:
    """Do the work of one call, from where the checkpoint has it."""
    with session():
        if checkpoint is None:
            return work()
        if checkpoint == "":  # an unset variable, which would mean the working folder
            raise ValueError("`checkpoint` is empty; give the path of a folder.")
        lost: set[str] = set()
        while True:
            token = _active.set(_Checkpoint(as_place(checkpoint)))
            try:
                return work()
            except LostRecordError as error:  # it is deleted by now, so the next pass computes it
                if str(error) in lost:
                    raise
                lost.add(str(error))
            finally:
                _active.reset(token)
