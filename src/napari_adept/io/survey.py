"""Look through a folder for samples, whichever way the pipeline, a download or GEO laid it out."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from napari_adept.errors import InputError
from napari_adept.io.files import plain_name

_DEEPEST = 5
_MOST_FILES = 20_000
_TENX = r"(?:(?:filtered|raw)_(?:feature|gene)_(?:bc|cell)_matri(?:x|ces)(?:_h5)?|cell_feature_matrix)"
_MATRICES = {
    rf"(.*?){_TENX}\.h5": "10x",
    rf"(.*?)(?:{_TENX}[._-])?matrix\.mtx": "10x",
    r"(.*?)cell_by_gene\.csv": "MERSCOPE",
    r"(.*?)exprmat_file\.csv": "CosMx",
    r"(.*)\.gem": "Stereo-seq",
    r"(?!.*(?:molecule_info|feature_slice|probe_bc|feature_data))(.*)\.h5": "10x",
    r"(.*)\.zarr": "SpatialData",
    r"(.*)\.h5ad": "AnnData",
}
_FINISHED = ("SpatialData", "AnnData")
_INNER_FOLDERS = rf"outs|.*spatial|binned_outputs|segmented_outputs|square_\d+um|.*{_TENX}|morphology_focus"


@dataclass
class SampleFiles:
    """The files in `home` whose names begin with `prefix`."""

    kind: str
    home: Path
    prefix: str
    matrices: list[Path] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list)
    """The prefixes of other samples in the same folder."""
    extra_folders: list[Path] = field(default_factory=list)

    @property
    def matrix(self) -> Path:
        """Filtered before raw, then HDF5 before text."""
        return min(self.matrices, key=lambda path: (_is_raw(path), ".mtx" in path.name.lower(), path))

    @property
    def root(self) -> Path:
        """The folder that stands for the whole run."""
        return _outermost(self.home)

    @property
    def name(self) -> str:
        return self.prefix.strip("._- ") or self.root.name

    def owns(self, path: Path) -> bool:
        """Whether the file, or the folder it lies in, carries this sample's prefix and no longer one."""
        if not self.rivals:
            return True
        name = path.relative_to(self.home).parts[0].lower() if self.home in path.parents else ""
        if name == "spatial":
            name = path.name.lower()
        claims = [prefix for prefix in (self.prefix, *self.rivals) if name.startswith(prefix.lower())]
        return bool(claims) and max(claims, key=len) == self.prefix

    def find(self, *endings: str) -> Path | None:
        """The sample's file whose name ends with the first of the patterns that any matches."""
        inner = [path for path in sorted(self.home.iterdir()) if path.is_dir() and _is_companion(path)]
        folders = [self.home, *inner, *filter(Path.is_dir, self.extra_folders)]
        files = [path for folder in folders for path in sorted(folder.iterdir()) if _is_visible_file(path)]
        ours = [path for path in files if self.home not in path.parents or self.owns(path)]
        ours.sort(key=lambda path: not path.name.lower().startswith(self.prefix.lower()))
        matching = (path for ending in endings for path in ours if re.search(f"(?:{ending})$", plain_name(path)))
        return next(matching, None)

    def require(self, usual_name: str, *endings: str) -> Path:
        if (path := self.find(*endings)) is None:
            raise InputError(f"{self.name} has no {usual_name}: put that file beside {self.matrix.name}.")
        return path


def _is_raw(matrix: Path) -> bool:
    return any(re.search(r"raw_(feature|gene)_", name.lower()) for name in matrix.parts[-3:])


def survey(path: Path) -> list[SampleFiles]:
    """The samples that a folder holds, or that a file is part of."""
    if path.suffix.lower() in (".h5ad", ".zarr") and (path.is_file() or _is_zarr(path)):
        return [sample for sample in [_sample_of(path)] if sample]
    start = _outermost(path if path.is_dir() else path.parent)
    found: dict[tuple[str, Path, str], SampleFiles] = {}
    for file in islice(_walk(start, _DEEPEST if start != path.parent or path.is_dir() else 1), _MOST_FILES):
        if sample := _sample_of(file):
            known = found.setdefault((sample.kind, sample.home, sample.prefix), sample)
            known.matrices = [*dict.fromkeys([*known.matrices, file])]
    # A result saved into a vendor's folder must not get in the way of opening that folder.
    samples = [sample for sample in found.values() if sample.kind not in _FINISHED]
    if not samples and path.is_dir():
        samples = list(found.values())
    for sample in samples:
        sample.rivals = [other.prefix for other in samples if other.home == sample.home and other is not sample]
    if exact := [sample for sample in samples if any(path in (m, m.parent) for m in sample.matrices)]:
        return exact if path.is_file() or all(sample.home != path for sample in exact) else _near(samples, path)
    return _near(samples, path)


def _near(samples: list[SampleFiles], path: Path) -> list[SampleFiles]:
    inside = [s for s in samples if s.home == path or (s.home in path.parents and s.owns(path))]
    return inside or [s for s in samples if path.is_dir() or s.root in path.parents]


def _sample_of(file: Path) -> SampleFiles | None:
    for pattern, kind in _MATRICES.items():
        if match := re.fullmatch(pattern, plain_name(file)):
            home, prefix = file.parent, file.name[: match.end(1)]
            for folder in file.parents[:2] if ".mtx" in pattern else []:
                if outer := re.fullmatch(rf"(.*?){_TENX}", folder.name.lower()):
                    home, prefix = folder.parent, folder.name[: outer.end(1)]
            return SampleFiles(kind, home, prefix, [file])
    return None


def _outermost(folder: Path) -> Path:
    while re.fullmatch(_INNER_FOLDERS, folder.name.lower()) and not _stands_alone(folder):
        folder = folder.parent
    return folder


def _stands_alone(folder: Path) -> bool:
    """A folder that only happens to be called "spatial" holds its own matrices, and no positions of another's."""
    return folder.name.lower().endswith("spatial") and any(map(_sample_of, _walk(folder, 2)))


def _is_companion(folder: Path) -> bool:
    return folder.name.lower().endswith(("spatial", "morphology_focus"))


def _is_zarr(path: Path) -> bool:
    return any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))


def _is_visible_file(path: Path) -> bool:
    return not path.name.startswith(".") and path.is_file()


def _walk(top: Path, depth: int) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(top):
        stores = [name for name in subfolders if name.lower().endswith(".zarr")]
        too_deep = len(Path(folder).relative_to(top).parts) >= depth
        subfolders[:] = [] if too_deep else sorted(n for n in subfolders if n not in stores and n[0] != ".")
        yield from (Path(folder, name) for name in sorted(files + stores) if name[0] != ".")
