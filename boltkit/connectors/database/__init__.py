"""The `database` sink, which writes rows to a SQL table through SQLAlchemy.

`sink` is the component, and loads without SQLAlchemy so that `validate` does not need it. `writer` commits each batch,
usually in one transaction. A row replaces another only if its version is higher, so writing a batch twice does no harm.

`statements` and `staging` hold each database's quickest way in. The other modules find or create the table, match
undeclared fields with its columns, choose and widen their types, and tell an outage from a bad row.
"""

__all__ = ["sink"]
