"""A result's cells as Python's values."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from ._metadata import EPOCH, Column

Decoder = Callable[[Any], Any]

NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
# By the type's name, from what src/python/values.h gives.
DECODERS: dict[str, Decoder] = {
    "decimal": Decimal,
    "date": lambda days: EPOCH.date() + timedelta(days),
    "time": lambda micros: (NAIVE_EPOCH + timedelta(microseconds=micros)).time(),
    "timestamp": lambda micros: NAIVE_EPOCH + timedelta(microseconds=micros),
    "timestamptz": lambda micros: EPOCH + timedelta(microseconds=micros),
    "timestamp_ns": lambda nanos: NAIVE_EPOCH + timedelta(microseconds=nanos // 1000),
    "timestamptz_ns": lambda nanos: EPOCH + timedelta(microseconds=nanos // 1000),
    "uuid": lambda raw: UUID(bytes=raw),
    "variant": json.loads,
}


def decoder_of(column: Column) -> Decoder:
    decode = present_decoder(column)
    return lambda value: None if value is None else decode(value)


def present_decoder(column: Column) -> Decoder:
    parts = [decoder_of(field) for field in column.fields]
    match column.type.partition("<")[0].partition("(")[0]:
        case "struct":
            return lambda items: {f.name: part(item) for f, part, item in zip(column.fields, parts, items, strict=True)}
        case "list":
            return lambda items: list(map(parts[0], items))
        case "map" if column.fields[0].fields:  # such keys cannot be hashed
            return lambda entries: [(parts[0](key), parts[1](value)) for key, value in entries]
        case "map":
            return lambda entries: {parts[0](key): parts[1](value) for key, value in entries}
        case name:
            return DECODERS.get(name, lambda value: value)
