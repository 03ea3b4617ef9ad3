"""Reads what a 64-bit little-endian ELF file links to, and makes the edits that patchelf has no option for."""

import mmap
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

RELA, DYNAMIC, DYNSYM, VERDEF, VERNEED = 4, 6, 11, 0x6FFFFFFD, 0x6FFFFFFE
NEEDED = 1
WEAK, GNU_UNIQUE = 2, 10
FUNCTION = 2
R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_RELATIVE = 1, 6, 8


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


class Symbol(NamedTuple):
    name: str
    type: int
    address: int | None  # None if another library defines it
    info_at: int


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

    def symbols(self) -> list[Symbol]:
        [section] = self._of_type(DYNSYM)
        return [
            Symbol(self._text(self._strings(section) + name), info & 0xF, address if home else None, at + 4)
            for at in range(section.offset, section.offset + section.size, 24)
            for name, info, home, address in [self._read("IBxHQ", at)]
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

    def weaken(self, symbol: Symbol) -> None:
        """The loader gives a weak symbol the address 0 if no library has it."""
        self.bytes[symbol.info_at] = WEAK << 4 | symbol.type

    def drop_needed(self, names: set[str]) -> None:
        """The libraries must have no symbol versions."""
        [section] = self._of_type(DYNAMIC)
        place = slice(section.offset, section.offset + section.size)
        kept = b"".join(
            struct.pack("<QQ", tag, value)
            for tag, value in struct.iter_unpack("<QQ", self.bytes[place])
            if tag != NEEDED or self._text(self._strings(section) + value) not in names
        )
        self.bytes[place] = kept.ljust(section.size, b"\0")

    def bind(self, is_wanted: Callable[[Symbol], bool]) -> None:
        """Settles the references to these symbols of the file's own, so that the loader does not look them up."""
        addresses = [symbol.address if is_wanted(symbol) else None for symbol in self.symbols()]
        for section in self._of_type(RELA):
            for at in range(section.offset + 8, section.offset + section.size, 24):
                kind, symbol, addend = self._read("IIq", at)
                if kind in (R_X86_64_64, R_X86_64_GLOB_DAT) and (address := addresses[symbol]):
                    struct.pack_into("<IIq", self.bytes, at, R_X86_64_RELATIVE, 0, address + addend)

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
