"""How tuples are held: values, keys, columns and record batches.

A **value** is anything that a tuple or state may hold (`values`), and a **key** is a value in its one canonical form
(`keys`). A **column** is one field of many tuples. A **record batch** is some columns, together with each tuple's
**metadata**: its id, its time, and a **mark** if it was behind the watermark. A **row** is one tuple by itself, which
is how dead letters and held tuples are stored. `typed_json` writes values and keys for people to read and give back.

A `BatchBuilder` makes a batch of a component's emits, `event_time` dates it, `partition` deals it out to tasks, and
`RecordBatch.encode` makes it ready for a frame.

Only this package knows how a column or the metadata is laid out. It takes data and returns data: it sees no plan, no
state and no ports. Whatever has to be done for each tuple is left to `boltkit.kernels`.
"""

__all__ = [
    "anchors",
    "arrays",
    "batch",
    "builder",
    "column",
    "dataframes",
    "event_time",
    "keys",
    "partition",
    "row",
    "sharing",
    "spans",
    "typed_json",
    "values",
    "words",
]
