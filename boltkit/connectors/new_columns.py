"""The limits on the columns that undeclared fields add to a table or a file."""

import re
from collections.abc import Collection

MOST_COLUMNS = 1_000  # every row pays for each, and MySQL and SQL Server allow few more
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")  # libraries cut a name at a NUL, and UTF-8 has no surrogates


def check_new_columns(names: Collection[str], beside: int) -> None:
    """Raises ValueError, which blames a row."""
    if names and beside + len(names) > MOST_COLUMNS:
        raise ValueError(f"Its fields would make over {MOST_COLUMNS:,} columns. Declare the fields that you need")
    for name in filter(_UNWRITABLE.search, names):
        raise ValueError(f"A column cannot be called {name!r}. Drop the field with `map`")
