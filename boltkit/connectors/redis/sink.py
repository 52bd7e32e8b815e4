"""`redis`: a hash for each row. A script on the server compares the versions, so that no write comes in between."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import msgpack
from pydantic import Field

from boltkit.api.options import Period
from boltkit.api.sink import Row, SinkOptions
from boltkit.connectors.added_names import VERSION
from boltkit.connectors.redis.client import PACKAGES, Client, name_under
from boltkit.connectors.stores.sink import StoreSink, cannot_have
from boltkit.connectors.stores.text import as_cell, key_bytes

# KEYS has each row's hash, and then, if there can be deletes, the hash that holds each row's tombstone.
# Each row's first write adds something, because a script that begins with a DEL escapes the limit on memory.
_SCRIPT = f"""
local rows, ttl, refused = cmsgpack.unpack(ARGV[1]), ARGV[2], {{}}
for at, row in ipairs(rows) do
  local key, tombstones, deleted = KEYS[at], KEYS[#rows + at], type(row) == 'string'
  local stored, buried = redis.pcall('HGET', key, '{VERSION}'), tombstones and redis.call('HGET', tombstones, key)
  if type(stored) == 'table' then
    if not stored.err:find('WRONGTYPE') then return stored end
    refused[#refused + 1] = key
  elseif tonumber(deleted and row or row[2]) > math.max(stored or -1, buried or -1) then
    if deleted then
      redis.call('HSET', tombstones, key, row)
      redis.call('DEL', key)
    else
      redis.call('HSET', key, unpack(row))
      if redis.call('HLEN', key) * 2 > #row then
        redis.call('DEL', key)
        redis.call('HSET', key, unpack(row))
      end
      if ttl then redis.call('PEXPIRE', key, ttl) elseif stored then redis.call('PERSIST', key) end
      if buried then redis.call('HDEL', tombstones, key) end
    end
  end
end
return refused
"""
_ROWS_IN_A_SCRIPT = 200  # Redis serves nobody else meanwhile
_SLOTS = 16_384


class RedisOptions(SinkOptions):
    url: str = Field(repr=False, description="A redis:// or rediss:// URL, as a ${secret:name}.")
    prefix: str = Field(description="A row's hash is called PREFIX:KEY.")
    ttl: Period | None = Field(None, description="How long after its last write a hash expires. Default: never.")


class _Hash(NamedTuple):
    name: bytes
    contents: list[Any] | str  # names and values in turn, or for a delete only its version


class RedisSink(StoreSink[_Hash]):
    Options = RedisOptions
    options: RedisOptions

    packages = PACKAGES
    batch_size = 5_000
    target_option = "prefix"

    @classmethod
    def refusal_of_name(cls, options: RedisOptions, name: str) -> str | None:
        return cannot_have(name) if name == VERSION else None

    def open(self) -> None:
        self._client = Client(self.options.url)

    def convert(self, row: Row) -> _Hash:
        key = key_bytes([row.values.get(field) for field in self.options.key]) if self.options.key else b""
        name = name_under(self.options.prefix, key or row.id.encode())
        if row.deleted:
            return _Hash(name, str(row.version))
        contents: list[Any] = [VERSION, str(row.version)]
        for field, value in row.values.items():
            if value is not None:
                contents += field, as_cell(value)
        return _Hash(name, contents)

    def put(self, rows: list[tuple[Row, _Hash]]) -> None:
        answers = self._client.run(lambda: self._scripts([each for _, each in rows]))
        if refused := {name for answer in answers for name in answer}:
            for row in (row for row, each in rows if each.name in refused):
                self.reject(row, "Its key in Redis holds something other than a hash. Delete that, or change `prefix`")

    def close(self) -> None:
        self._client.close()

    def _scripts(self, hashes: list[_Hash]) -> Iterator[list[Any]]:
        size, has_tombstones = 1 if self._client.is_cluster else _ROWS_IN_A_SCRIPT, self.takes_deletes
        ttl = [max(1, self.options.ttl // timedelta(milliseconds=1))] if self.options.ttl else []
        for at in range(0, len(hashes), size):
            names, contents = zip(*hashes[at : at + size], strict=True)
            keys = [*names, *map(_tombstones_of, names)] if has_tombstones else names
            yield ["EVAL", _SCRIPT, len(keys), *keys, msgpack.packb(contents, use_bin_type=False), *ttl]


def _tombstones_of(name: bytes) -> bytes:
    """In a cluster, a script can reach only one slot. So each slot has a hash for the tombstones of its keys."""
    from redis.crc import key_slot

    return b"boltkit_deleted:{%d}" % _numbers_by_slot()[key_slot(name)]


@cache
def _numbers_by_slot() -> dict[int, int]:
    """For each slot, the lowest number that belongs to it when it is taken as a key."""
    from redis.crc import key_slot

    found, numbers = dict[int, int](), count()
    while len(found) < _SLOTS:
        number = next(numbers)
        found.setdefault(key_slot(b"%d" % number), number)
    return found
