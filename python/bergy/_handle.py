"""A table's name with the session that reaches it, which a table and its branches share."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._metadata import Column, column_of
from ._session import Session
from .errors import InvalidInput


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quoted_if_needed(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else quoted(name)


class Loaded(NamedTuple):
    location: str
    metadata: dict[str, Any]
    columns: tuple[Column, ...]


class TableHandle:
    def __init__(self, session: Session, parts: Sequence[str]) -> None:
        self.session = session
        self.catalog = parts[0]
        self.name = ".".join(parts[1:])
        self.sql_name = ".".join(map(quoted, parts))
        self.alias = quoted(parts[-1])

    def load(self) -> Loaded:
        with self.session.using() as connection:
            location, text, fields = connection.load_table(self.sql_name)
        return Loaded(location, json.loads(text), tuple(map(column_of, fields)))

    def identifier_columns(self) -> list[str]:
        metadata = self.load().metadata
        schema = next(each for each in metadata["schemas"] if each["schema-id"] == metadata["current-schema-id"])
        names = {field["id"]: field["name"] for field in schema["fields"]}
        ids = schema.get("identifier-field-ids", [])
        if not names.keys() >= set(ids):
            raise InvalidInput(f"an identifier field of {self.name} lies inside a struct", "write a MERGE in SQL")
        return [names[field_id] for field_id in ids]
