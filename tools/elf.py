"""Reads what a 64-bit little-endian ELF file links to, and makes the edits that patchelf has no option for."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

DYNAMIC, DYNSYM, VERDEF, VERNEED = 6, 11, 0x6FFFFFFD, 0x6FFFFFFE
NEEDED = 1
WEAK, GNU_UNIQUE = 2, 10


class Section(NamedTuple):
    type: int
    offset: int
    size: int
    link: int
    info: int


class Version(NamedTuple):
    name: str
    name_at: int
    hash_at: int


def elf_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value


class Elf:
    """Edits go straight to the file, and change no length."""

    def __init__(self, path: Path, writable: bool = False) -> None:
        with path.open("r+b" if writable else "rb") as file:
            self.bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ)
        table, size, count = self._read("40xQ10xHH", 0)
        self._sections = [Section(*self._read("4xI16xQQII", table + n * size)) for n in range(count)]

    def needed(self) -> list[str]:
        return [
            self._text(self._strings(section) + value)
            for section in self._of_type(DYNAMIC)
            for tag, value in struct.iter_unpack("<QQ", self.bytes[section.offset : section.offset + section.size])
            if tag == NEEDED
        ]

    def versions(self) -> Iterator[Version]:
        """The symbol versions that the file defines, and those that it needs."""
        for section in self._of_type(VERDEF):
            for entry in self._chain(section.offset, section.info, "16xI"):
                [name] = self._read("I", entry + self._read("12xI", entry)[0])
                yield Version(self._text(self._strings(section) + name), self._strings(section) + name, entry + 8)
        for section in self._of_type(VERNEED):
            for entry in self._chain(section.offset, section.info, "12xI"):
                count, first = self._read("2xH4xI", entry)
                for need in self._chain(entry + first, count, "12xI"):
                    [name] = self._read("8xI", need)
                    yield Version(self._text(self._strings(section) + name), self._strings(section) + name, need)

    def lower_versions(self, prefixes: tuple[str, ...]) -> None:
        for version in [version for version in self.versions() if version.name.startswith(prefixes)]:
            name = version.name.lower().encode()
            self.bytes[version.name_at : version.name_at + len(name)] = name
            struct.pack_into("<I", self.bytes, version.hash_at, elf_hash(name))

    def weaken_unique_symbols(self) -> None:
        for section in self._of_type(DYNSYM):
            for info in range(section.offset + 4, section.offset + section.size, 24):
                if self.bytes[info] >> 4 == GNU_UNIQUE:
                    self.bytes[info] = WEAK << 4 | self.bytes[info] & 0xF

    def _read(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack_from("<" + layout, self.bytes, at)

    def _text(self, at: int) -> str:
        return self.bytes[at : self.bytes.find(b"\0", at)].decode()

    def _of_type(self, wanted: int) -> list[Section]:
        return [section for section in self._sections if section.type == wanted]

    def _strings(self, section: Section) -> int:
        return self._sections[section.link].offset

    def _chain(self, at: int, count: int, next_layout: str) -> Iterator[int]:
        for _ in range(count):
            yield at
            at += self._read(next_layout, at)[0]
