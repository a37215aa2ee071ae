"""etcd's database file, read without etcd. It is a bbolt file: one B+ tree of pages for each bucket.

A tree is named by a pointer, which is the place in the file that holds the number of its root page.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from functools import reduce
from typing import BinaryIO, NamedTuple

_PAGE = struct.Struct("<QHHI")  # its number, its kind, its entries, and how many more pages it takes
# Flags, where the key is, and the sizes of key and value. A branch entry is as long, and ends with a page number.
_LEAF = struct.Struct("<IIII")
_IS_BRANCH, _IS_LEAF = 1, 2
# The two first pages. Magic, version, page size, flags, root, sequence, free list, pages in use, transaction.
_META = struct.Struct("<IIIIQQQQQ")
_NUMBER = struct.Struct("<Q")
_MAGIC = 0xED0CDAED
_BUCKET_HEADER = 16
_REVISION = struct.Struct(">QcQ")


class Entry(NamedTuple):
    key: bytes
    start: int  # of the value
    size: int


class Database:
    """Raises ValueError if the file is not one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file.fileno()
        magic, _version, self._page_size = self._unpack(_META, _PAGE.size)[:3]
        places = (_PAGE.size, self._page_size + _PAGE.size) if magic == _MAGIC else ()
        valid = [at for at in places if self._checksum(at) == self._read(at + _META.size, _NUMBER.size)]
        if not valid:
            raise ValueError("it has no database header")
        self._meta = max(valid, key=lambda at: self._unpack(_META, at)[-1])
        self._buckets = {entry.key: entry.start for entry in self._entries(self._meta + 16)}
        if not {b"key", b"meta", b"members", b"cluster"} <= self._buckets.keys():
            raise ValueError("it lacks etcd's tables")

    def entries(self, bucket: bytes) -> Iterator[Entry]:
        return self._entries(self._buckets[bucket])

    def value(self, entry: Entry, most: int | None = None) -> bytes:
        return self._read(entry.start, min(entry.size, most or entry.size))

    def table(self, bucket: bytes) -> dict[bytes, bytes]:
        return {entry.key: self.value(entry) for entry in self.entries(bucket)}

    @property
    def last_write(self) -> int:
        """The revision of the newest entry. A compaction can leave this below the database's own revision."""
        keys = [entry.key for entry in self._entries(self._last_leaf(b"key"))]
        return int.from_bytes(keys[-1][:8], "big") if keys else 0

    @property
    def revision(self) -> int:
        compacted = self.table(b"meta").get(b"finishedCompactRev", b"")[:8]
        return max(self.last_write, int.from_bytes(compacted, "big"), 1)

    def bump(self, revision: int) -> None:
        """Write the two entries that --bump-revision and --mark-compacted write, for a tool that lacks those flags.

        The pages that are replaced need no freeing: etcd keeps no list of free pages, and finds them when it starts.
        """
        key = _REVISION.pack(revision, b"_", 0)
        self._put(b"key", key, b"")
        self._put(b"meta", b"scheduledCompactRev", key)
        os.fsync(self._file)

    def _put(self, bucket: bytes, key: bytes, value: bytes) -> None:
        """Copy the bucket's last leaf to the end of the file, with one more entry."""
        pointer = self._last_leaf(bucket)
        items = sorted({**{entry.key: self.value(entry) for entry in self._entries(pointer)}, key: value}.items())
        heads = data = b""
        for index, (name, content) in enumerate(items):
            heads += _LEAF.pack(0, (len(items) - index) * _LEAF.size + len(data), len(name), len(content))
            data += name + content
        pages = -(-(_PAGE.size + len(heads) + len(data)) // self._page_size)
        *before, end, transaction = self._unpack(_META, self._meta)
        leaf = _PAGE.pack(end, _IS_LEAF, len(items), pages - 1) + heads + data
        os.pwrite(self._file, leaf.ljust(pages * self._page_size, b"\0"), end * self._page_size)
        os.pwrite(self._file, _NUMBER.pack(end), pointer)
        os.pwrite(self._file, _META.pack(*before, end + pages, transaction), self._meta)
        os.pwrite(self._file, self._checksum(self._meta), self._meta + _META.size)

    def _last_leaf(self, bucket: bytes) -> int:
        pointer = self._buckets[bucket]
        while True:
            kind, places = self._page(pointer)
            if kind != _IS_BRANCH:
                return pointer
            pointer = places[-1] + 8

    def _entries(self, pointer: int) -> Iterator[Entry]:
        kind, places = self._page(pointer)
        for at in places:
            if kind == _IS_BRANCH:
                yield from self._entries(at + 8)
            else:
                _flags, offset, key_size, size = self._unpack(_LEAF, at)
                yield Entry(self._read(at + offset, key_size), at + offset + key_size, size)

    def _page(self, pointer: int) -> tuple[int, range]:
        """Return a page's kind and the place of each entry. A small bucket has its only page right behind it."""
        start = self._unpack(_NUMBER, pointer)[0] * self._page_size or pointer + _BUCKET_HEADER
        _number, kind, count, _more = self._unpack(_PAGE, start)
        if kind not in (_IS_BRANCH, _IS_LEAF):
            raise ValueError("one of its pages is damaged")
        return kind, range(start + _PAGE.size, start + _PAGE.size + count * _LEAF.size, _LEAF.size)

    def _checksum(self, at: int) -> bytes:
        """Return the FNV-1a checksum of a meta page."""
        data = self._read(at, _META.size)
        return _NUMBER.pack(reduce(lambda sum_, byte: (sum_ ^ byte) * 0x100000001B3 % 2**64, data, 0xCBF29CE484222325))

    def _unpack(self, layout: struct.Struct, at: int) -> tuple[int, ...]:
        return layout.unpack(self._read(at, layout.size))

    def _read(self, at: int, size: int) -> bytes:
        data = os.pread(self._file, size, at)
        if len(data) < size:
            raise ValueError("it ends too early")
        return data
