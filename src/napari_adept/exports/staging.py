"""An export arrives whole or not at all, and replaces only what an earlier export wrote."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from hashlib import file_digest
from os.path import lexists
from pathlib import Path, PurePosixPath

from napari_adept.errors import InputError
from napari_adept.io.files import scratch_in, write_text, writing
from napari_adept.progress import Progress, Steps

MANIFEST = ".napari-adept-export.json"
"""Lists what was exported into its folder: each file's checksums, and the state that the files describe."""


def staged(folder: Path, state: str, parts: Collection[str], write: Callable[[Path], Steps[None]]) -> Steps[None]:
    """Call `write` on a hidden folder, then move its files in. Other parts of the same `state` stay."""
    with writing(folder), scratch_in(folder if folder.exists() else folder.parent) as scratch:
        new = scratch / "new"
        new.mkdir(parents=True)
        yield from write(new)
        written = {path.relative_to(new).as_posix(): [_checksum(path)] for path in new.rglob("*") if path.is_file()}
        old_state, ours = _earlier_export(folder)
        if theirs := [name for name in written if name not in ours and lexists(folder / name)]:
            raise InputError(
                f"{folder.name} already has a {min(theirs)} that is yours, or that you changed: "
                "move it, or export into another folder."
            )
        kept = {name: sums for name, sums in ours.items() if old_state == state and _part_of(name) not in parts}
        _write_manifest(new, state, kept | written)
        yield Progress("Moving the files into place", 1, is_final=True)
        if not folder.exists():
            new.rename(folder)
            return
        # Should the process be killed among the moves, the next export still knows every file as ours.
        _write_manifest(folder, "", {name: ours.get(name, []) + written.get(name, []) for name in ours | written})
        leaving = [(folder / name, scratch / "old" / name) for name in ours.keys() - kept.keys()]
        _move_all([*leaving, *((new / name, folder / name) for name in (*written, MANIFEST))])
        for emptied in {path.parent for path, _ in leaving} - {folder}:
            with suppress(OSError):
                emptied.rmdir()


def _checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def _part_of(name: str) -> str:
    return PurePosixPath(name).parts[0].removesuffix(".html")


def _write_manifest(folder: Path, state: str, files: dict[str, list[str]]) -> None:
    write_text(folder / MANIFEST, json.dumps({"state": state, "files": files}, indent=1))


def _earlier_export(folder: Path) -> tuple[str, dict[str, list[str]]]:
    """Its state, and those of its files that are still as they were written."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        state, listed = manifest["state"], dict(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return "", {}
    inside = [name for name in listed if folder.resolve() in (folder / name).resolve().parents]
    return state, {n: listed[n] for n in inside if (folder / n).is_file() and _checksum(folder / n) in listed[n]}


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """All are taken back if one fails, as it does on Windows for a file that is open in a spreadsheet."""
    done = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        raise
