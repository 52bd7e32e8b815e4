"""The columns that undeclared fields add to a table or a file, and the limits on them."""

import re
from collections.abc import Collection, Iterable

from boltkit.api.sink import Row

MOST_COLUMNS = 1_000  # every row pays for each, and MySQL and SQL Server allow few more
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")  # libraries cut a name at a NUL, and UTF-8 has no surrogates


def names_with_values(rows: Iterable[Row]) -> list[str]:
    """A field that has only been null gets its column later."""
    return list(dict.fromkeys(name for row in rows for name, value in row.values.items() if value is not None))


def new_names(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """Those that are not known in any letter case, as each is first spelt."""
    found, lower_case = dict[str, str](), set(map(str.lower, known))
    for name in names:
        if name.lower() not in lower_case:
            found.setdefault(name.lower(), name)
    return list(found.values())


def check_new_columns(names: Collection[str], beside: int) -> None:
    """Raises ValueError, which blames a row."""
    if names and beside + len(names) > MOST_COLUMNS:
        raise ValueError(f"Its fields would make over {MOST_COLUMNS:,} columns. Declare the fields that you need")
    for name in filter(_UNWRITABLE.search, names):
        raise ValueError(f"A column cannot be called {name!r}. Drop the field with `map`")
