"""The instrument's own id within a spot's name, which R and merging wrap in prefixes and suffixes."""

import re

import numpy as np
import pandas as pd

ID_COLUMNS = r"(cell|spot|entity)?[ _.]?(barcodes?|ids?)|cells?|spots?"
_FORMS = {
    r"(?<![A-Z])[ACGT]{16}(?![A-Z])": "-1",  # Visium
    r"s_\d{3}um_\d{5}_\d{5}|cellid_\d{9}": "-1",  # Visium HD
    r"(?<![a-z])[a-p]{8}(?=[-.]\d)": "-1",  # Xenium
    r"(?<![A-Z])[ACGTN]{12,}(?![A-Z])": "",  # beads
    r"\d{15,}": "",  # MERSCOPE
    r"(?<!\d)\d+(?:\.\d+)?x\d+(?:\.\d+)?": "",  # the first ST arrays
}
"""Each with the ending that the instrument gives it."""
_PROBES = 200


def some(ids: pd.Index, n: int = _PROBES) -> pd.Index:
    """About `n` from all over."""
    return ids[:: max(1, len(ids) // n)]


def are_row_numbers(ids: pd.Index) -> bool:
    if len(ids) < 2 or (first := ids[0]) not in ("0", "1") or ids[-1] != str(int(first) + len(ids) - 1):
        return False
    return list(ids) == [str(number + int(first)) for number in range(len(ids))]


def instrument_form(ids: pd.Index) -> str | None:
    """The pattern of the ids that these hold, if it is an instrument's."""
    probes = some(ids).astype(str)
    return next((form for form in _FORMS if len(probes) and probes.str.contains(form).mean() >= 0.5), None)


def instrument_ids(ids: pd.Index, section: str) -> pd.Index:
    """Of one section, as Loupe and Xenium Explorer know them. Ids that this would make alike stay as they are."""
    if form := instrument_form(ids):
        own = pd.Index((ids.str.extract(f"({form})")[0] + _FORMS[form]).to_numpy(object))
    else:
        added = rf"^{re.escape(section)}[-_:.]|[-_:.]{re.escape(section)}$"
        own = ids.str.replace(added, "", n=1, regex=True) if ids.str.contains(added).all() else ids
    return own if own.is_unique and not own.hasnans else ids


def positions_in_ids(ids: pd.Index) -> np.ndarray | None:
    """The first ST arrays call a spot by its column and row, as in 10x12."""
    pattern = r"(?:^X?|[-_:])(\d+(?:\.\d+)?)x(\d+(?:\.\d+)?)(?:$|[-_:])"
    if not len(ids) or not all(re.search(pattern, str(each)) for each in some(ids)):
        return None
    return ids.str.extract(pattern).to_numpy(np.float64)
