"""Empty databases, read and altered without boltkit."""

import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pymysql
from psycopg.rows import dict_row

from boltkit.connectors.database.sink import DatabaseSink
from boltkit.testing import Harness


class Postgres:
    def __init__(self, server):
        self.url, self.stopped = server.url, server.stopped
        self.sql("drop schema public cascade; create schema public")

    def sql(self, statement):
        with psycopg.connect(self.url, row_factory=dict_row) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


class MySQL:
    def __init__(self, server):
        self.url, self.stopped, self._port = server.url, server.stopped, server.port
        self.sql("drop database if exists test", database=None)
        self.sql("create database test", database=None)

    def sql(self, statement, database="test"):
        place = {"host": "127.0.0.1", "port": self._port, "user": "root", "database": database}
        with pymysql.connect(**place, autocommit=True) as connection:
            cursor = connection.cursor(pymysql.cursors.DictCursor)
            cursor.execute(statement)
            return list(cursor.fetchall())


class Sqlite:
    def __init__(self, path):
        self._path, self.url = path, f"sqlite:///{path}?timeout=1"

    def sql(self, statement):
        with closing(sqlite3.connect(self._path, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(statement)]

    @contextmanager
    def stopped(self):
        with closing(sqlite3.connect(self._path, isolation_level=None)) as connection:
            connection.execute("begin exclusive")
            yield


def sink(db, **options):
    return Harness(DatabaseSink, options={"url": db.url, "table": "t"} | options, allow_errors=True)


def refused(t):
    return [letter["content"] for letter in t.dead_letters]
