"""Reading and changing a bolt's state from outside its tasks.

`read` works on a task's last commit, so it neither stops the task nor sees half of a change. `export` writes that state
as JSON Lines, with tags for the types that JSON lacks. `spellings` says which keys some text may mean.

Only a task may change its own state. So `load` checks a whole file first, and then sends each key to its task as a
command. `task_state` decides where the state that belongs to no key goes when the number of tasks differs.
"""

from boltkit.operate.state.read import copied_tree, keys_in, lookup, task_state_in

__all__ = [
    "copied_tree",
    "export",
    "keys_in",
    "load",
    "lookup",
    "read",
    "spellings",
    "task_state",
    "task_state_in",
    "temporary_store",
]
