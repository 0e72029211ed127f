"""Finds protobuf's fields in a file without reading them: its own parser takes a whole message."""

from __future__ import annotations

import io
import struct
import threading
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_mmm.files import MEGABYTE
from pytest_mmm.io.hdf5 import require_open

Paths = Mapping[int, "Paths"]
"""Field numbers, each with those inside it. One with none inside is a leaf."""

# A smaller file is read at once, and needn't stay open.
HELD_BYTES = 32 * MEGABYTE
_VARINT, _WITH_LENGTH, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
_LONGEST_VARINT = 10
_PLACE = struct.Struct("<QQ")


class File:
    """Bytes that several threads can read."""

    def __init__(self, path: Path, label: str) -> None:
        self.size, self._label, self._lock = path.stat().st_size, label, threading.Lock()
        self._is_held = self.size <= HELD_BYTES
        self._file = io.BytesIO(path.read_bytes()) if self._is_held else path.open("rb")
        weakref.finalize(self, self._file.close)

    def read(self, start: int, length: int) -> bytes:
        with self._lock:
            require_open(not self._file.closed, self._label)
            self._file.seek(start)
            return self._file.read(length)

    def close(self) -> None:
        if not self._is_held:
            self._file.close()


@dataclass(frozen=True)
class Part:
    file: File
    start: int
    length: int

    def part(self, start: int, length: int) -> Part:
        if not 0 <= start <= start + length <= self.length:
            raise ValueError("it ends early")
        return Part(self.file, self.start + start, length)

    def read(self) -> bytes:
        if len(content := self.file.read(self.start, self.length)) < self.length:
            raise ValueError("it ends early")
        return content


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for place, byte in enumerate(content[at : at + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("a number has no end")


def _as_varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _as_varint(value >> 7)


def fields(message: Part) -> Iterator[tuple[int | None, bytes, Part]]:
    """Each field's number if it holds a message or bytes, its tag and length, and its content."""
    at = 0
    while at < message.length:
        head = message.file.read(message.start + at, 2 * _LONGEST_VARINT)
        tag, start = _varint(head, 0)
        number, kind = divmod(tag, 8)
        if kind == _WITH_LENGTH:
            length, start = _varint(head, start)
        elif kind == _VARINT:
            length = _varint(head, start)[1] - start
        elif kind in _FIXED_BYTES:
            length = _FIXED_BYTES[kind]
        else:
            raise ValueError("a field is of no known type")
        if not number:
            raise ValueError("a field has no number")
        yield (
            number if kind == _WITH_LENGTH else None,
            head[:start],
            message.part(at + start, length),
        )
        at += start + length


def outline(message: Part, bulky: Paths) -> bytes:
    """The message, with the content of each `bulky` leaf replaced by its place in the file."""
    pieces = []
    for number, head, content in fields(message):
        if number is None or number not in bulky:
            pieces += [head, content.read()]
            continue
        inner = bulky[number]
        short = outline(content, inner) if inner else _PLACE.pack(content.start, content.length)
        pieces += [_as_varint(8 * number + _WITH_LENGTH), _as_varint(len(short)), short]
    return b"".join(pieces)


def placed(file: File, place: bytes) -> Part:
    """What a leaf of an outline stands for."""
    return Part(file, *_PLACE.unpack(place))
