"""The one way in which files are written: `stage_file` adds each to the transaction that is currently open."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path

from shapemodel.io.file_warnings import group_file_warnings
from shapemodel.io.overwrite_policy import OverwritePolicy
from shapemodel.io.paths import PathLike, as_path
from shapemodel.io.transaction import Transaction

_CURRENT_TRANSACTION: ContextVar[Transaction] = ContextVar("transaction")


@contextmanager
def stage_file(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, to be written in its place.

    The file becomes `path` when the open transaction commits or, without one, when this block succeeds.
    """
    destination = as_path(path)
    with open_transaction("", [destination]) as transaction, transaction.stage(destination) as temporary_path:
        yield temporary_path


def open_transaction(
    producer: str, named_paths: Iterable[Path] = (), input_paths: Iterable[Path] = ()
) -> AbstractContextManager[Transaction]:
    """Join the open transaction, or else open one with these arguments that commits when the block succeeds."""
    if (transaction := _CURRENT_TRANSACTION.get(None)) is not None:
        return nullcontext(transaction)
    return _run_transaction(OverwritePolicy(producer, frozenset(map(Path.absolute, named_paths)), tuple(input_paths)))


def get_transaction() -> Transaction:
    """Return the open transaction. Every command runs inside one."""
    return _CURRENT_TRANSACTION.get()


def open_independent_transaction() -> AbstractContextManager[Transaction]:
    """Open a transaction with the permissions of the open one, whose files are kept even if that one fails."""
    return _run_transaction(get_transaction().policy)


@contextmanager
def _run_transaction(policy: OverwritePolicy) -> Iterator[Transaction]:
    with _CURRENT_TRANSACTION.set(transaction := Transaction(policy)):
        try:
            with group_file_warnings():
                yield transaction
            transaction.commit()
        finally:
            transaction.discard()
