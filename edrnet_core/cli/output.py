"""Outputs that appear whole or not at all, and replace nothing unasked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from edrnet_core.errors import EdrnetError
from edrnet_core.files import staged


@contextmanager
def new_output(
    target: Path, overwrite: bool, sources: Sequence[Path] = (), contents: Sequence[str] = ()
) -> Iterator[Path]:
    """Yield a hidden path to write at, which then becomes `target`.

    Even with `overwrite`, neither an input nor a folder with other things in it is replaced.
    `contents` are patterns for the files that the command writes; without them its output is one file.
    """
    check_output(target, overwrite, sources, contents)
    with staged(target) as draft:
        yield draft
        check_output(target, overwrite, sources, contents)  # much can happen during a long run


def check_output(target: Path, overwrite: bool, sources: Sequence[Path] = (), contents: Sequence[str] = ()) -> None:
    if not target.exists():
        return
    if not overwrite:
        raise EdrnetError(f"{target} already exists. Choose another output, or pass --overwrite.")
    if any(source.resolve().is_relative_to(target.resolve()) for source in sources):
        raise EdrnetError(f"Replacing {target} would harm the input. Choose another output.")
    if any(target.resolve().is_relative_to(source.resolve()) for source in sources):
        raise EdrnetError(f"{target} is inside the input, so replacing it could harm the input. Choose another output.")
    if target.is_dir() != bool(contents):
        raise EdrnetError(
            f"{target} is not a {'folder' if contents else 'file'}, so it is kept. Choose another output."
        )
    exact = set(contents)
    for file in (str(path.relative_to(target)) for path in target.rglob("*") if not path.is_dir()):
        if file not in exact and not any(
            fnmatch(file, each) and file.count("/") == each.count("/") for each in contents
        ):
            raise EdrnetError(f"{target} holds {file}, which this command did not write. Choose another output.")
