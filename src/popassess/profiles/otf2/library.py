"""The C interface of the library in the `otf2` wheel.

The wheel's own Python layer accepts only Python callbacks and builds an object for every field.
"""

import ctypes
import functools
import os
import struct
from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p, c_int, c_uint8, c_uint64, c_void_p
from itertools import islice
from pathlib import Path
from typing import Any

from _otf2.Config import conf

from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2 import limits

SELECTED_AT_ONCE = 1024  # locations
_END_OF_FILE = b"\x02\x01"
_PLAIN_FILES = 1
# A chunk starts with a marker, its byte order and the positions of its first and last events.
_CHUNK_HEADERS = {b"\x03\x42": struct.Struct("<10xQ"), b"\x03\x23": struct.Struct(">10xQ")}
_CHUNK_HEADER_BYTES = 18


@functools.cache
def _function(name: str, returns: type) -> Any:
    function = conf.lib[f"OTF2_{name}"]
    function.restype = returns
    return function


def _call(name: str, *arguments: object, file: str) -> None:
    if _function(name, c_int)(*arguments) != 0:
        raise DamageError(f"{file} is corrupt")


def _create(name: str, *arguments: object, file: str) -> c_void_p:
    if not (address := _function(name, c_void_p)(*arguments)):
        raise DamageError(f"{file} is corrupt")
    return c_void_p(address)


def c_callback(function: Callable[..., None], *fields: type) -> Any:
    """A C function that passes its arguments on and tells the library to continue."""

    def call(*arguments: object) -> int:
        function(*arguments)
        return 0

    return ctypes.CFUNCTYPE(c_int, *fields)(call)


def _callback_table(reader: str, callbacks: Mapping[str, Any]) -> c_void_p:
    table = c_void_p(_function(f"{reader}Callbacks_New", c_void_p)())
    for record, callback in callbacks.items():
        name = f"{reader}Callbacks_Set{record}Callback"
        if hasattr(conf.lib, f"OTF2_{name}"):  # matched probes need OTF2 3.2
            _function(name, c_int)(table, callback)
    return table


class Archive:
    """An open trace. Use it only in an isolated process, whose end releases what the library holds."""

    def __init__(self, anchor: Path) -> None:
        self._anchor, self._folder, self._stem = anchor, anchor.parent, anchor.stem
        self._open()
        substrate, creator, locations = c_uint8(), c_char_p(), c_uint64()
        self._do("GetFileSubstrate", byref(substrate))
        self._do("GetCreator", byref(creator))
        self._do("GetNumberOfLocations", byref(locations))
        self.locations = locations.value
        self.creator = (creator.value or b"").decode(errors="replace")
        if substrate.value != _PLAIN_FILES:
            raise limits.UnreadableError(
                "keeps its events in SIONlib containers, which the otf2 package cannot open",
                "Record the trace with SCOREP_TRACING_USE_SION=false.",
            )

    def _open(self) -> None:
        self._handle = _create("Reader_Open", os.fsencode(self._anchor), file=self._anchor.name)
        self._do("SetSerialCollectiveCallbacks")

    def _do(self, action: str, *arguments: object, file: str = "") -> None:
        _call(f"Reader_{action}", self._handle, *arguments, file=file or self._anchor.name)

    def _require_whole_file(self, name: str) -> None:
        """The library would read past the end of a short file, into stale memory."""
        path = self._folder / name
        if not path.is_file():
            raise DamageError(f"{name} is missing")
        with path.open("rb", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - len(_END_OF_FILE)))
            if file.read() != _END_OF_FILE:
                raise DamageError(f"{name} is cut short")
        if name.endswith(".def"):
            limits.require_within(size, limits.DEFINITION_BYTES, f"bytes in {name}")

    def count_events(self, location: int) -> int:
        """The number of events that were written to a location's file, from the header of its last chunk."""
        name = self.event_file(location)
        self._require_whole_file(name)
        chunk_bytes = c_uint64()
        self._do("GetChunkSize", byref(chunk_bytes), byref(c_uint64()))
        with (self._folder / name).open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(size - 1 - (size - 1) % max(chunk_bytes.value, 1))
            header = file.read(_CHUNK_HEADER_BYTES)
        layout = _CHUNK_HEADERS.get(header[:2])
        if layout is None or len(header) < layout.size or (count := layout.unpack(header)[0]) > size:
            raise DamageError(f"{name} is corrupt")
        return int(count)

    def read_definitions(self, callbacks: Mapping[str, Any]) -> None:
        file = f"{self._stem}.def"
        self._require_whole_file(file)
        reader = _create("Reader_GetGlobalDefReader", self._handle, file=file)
        self._do("RegisterGlobalDefCallbacks", reader, _callback_table("GlobalDefReader", callbacks), None)
        declared, found = c_uint64(), c_uint64()
        self._do("GetNumberOfGlobalDefinitions", byref(declared))
        self._do("ReadAllGlobalDefinitions", reader, byref(found), file=file)
        if found.value != declared.value:
            raise DamageError(
                f"{file} holds {found.value:,} definitions, not the {declared.value:,} declared"
            )

    def prepare_events(self, locations: list[int], callbacks: Mapping[str, Any], data: c_void_p) -> None:
        """Open the locations in this order. Each callback gets `data`. Missing files are found here."""
        self._callbacks, self._data = _callback_table("EvtReader", callbacks), data
        for location in locations:
            self._require_whole_file(self.event_file(location))
        self._waiting = iter(locations)
        self._selected: set[int] = set()

    def _select_next(self) -> None:
        """The library searches all the selected locations to open one, so it is given a few at a time."""
        if self._selected:
            self._do("Close")
            self._open()
        self._selected = set(islice(self._waiting, SELECTED_AT_ONCE))
        for location in sorted(self._selected):
            self._do("SelectLocation", c_uint64(location))
        self._do("OpenDefFiles")
        self._do("OpenEvtFiles")

    def event_file(self, location: int) -> str:
        return f"{self._stem}/{location}.evt"

    def open_location(self, location: int) -> None:
        """One location at a time is open, so that the limit on open files does not bound the ranks."""
        if location not in self._selected:
            self._select_next()
        self._file = self.event_file(location)
        # Local definitions hold clock corrections and renumber regions. Only other writers omit them.
        local = f"{self._stem}/{location}.def"
        if self.creator.startswith("Score-P") or (self._folder / local).exists():
            self._require_whole_file(local)
            reader = _create("Reader_GetDefReader", self._handle, c_uint64(location), file=local)
            self._do("ReadAllLocalDefinitions", reader, byref(c_uint64()), file=local)
            self._do("CloseDefReader", reader, file=local)
        self._events = _create("Reader_GetEvtReader", self._handle, c_uint64(location), file=self._file)
        self._do("RegisterEvtCallbacks", self._events, self._callbacks, self._data)

    def read_events(self, most: int) -> int:
        found = c_uint64()
        self._do("ReadLocalEvents", self._events, c_uint64(most), byref(found), file=self._file)
        return found.value

    def close_location(self) -> None:
        self._do("CloseEvtReader", self._events, file=self._file)
