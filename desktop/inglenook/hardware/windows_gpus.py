"""How much of each card's memory all programs hold on Windows, as Task Manager shows it.

Vulkan gives a process its own budget there, which counts on paging the other programs out.
"""

import ctypes
import logging
import re
import sys
import uuid
from collections.abc import Iterator
from typing import Any

from inglenook.hardware.machine import Memory

log = logging.getLogger(__name__)
_FACTORY = uuid.UUID("770aae78-f26f-4dba-a829-253c83d1b387")  # IDXGIFactory1
# Places in the tables of IDXGIFactory1 and IDXGIAdapter1.
_RELEASE, _GET_DESCRIPTION, _ENUMERATE_ADAPTERS = 2, 10, 12
_COUNTER = r"\GPU Adapter Memory(*)\Dedicated Usage"
_INSTANCE = re.compile(r"luid_0x([0-9a-f]+)_0x([0-9a-f]+)", re.IGNORECASE)
_AS_64_BITS = 0x400  # PDH_FMT_LARGE


class AdapterDescription(ctypes.Structure):
    """DXGI_ADAPTER_DESC1"""

    _fields_ = (
        ("name", ctypes.c_uint16 * 128),
        ("ids", ctypes.c_uint32 * 4),
        ("video_bytes", ctypes.c_size_t),
        ("system_bytes", ctypes.c_size_t * 2),
        ("luid_low", ctypes.c_uint32),
        ("luid_high", ctypes.c_uint32),
        ("flags", ctypes.c_uint32),
    )


class CounterItem(ctypes.Structure):
    """PDH_FMT_COUNTERVALUE_ITEM_W"""

    _fields_ = (("name", ctypes.c_wchar_p), ("status", ctypes.c_uint32), ("value", ctypes.c_int64))


def _call(interface: ctypes.c_void_p, place: int, *arguments: Any) -> int:
    table = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    method = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * (1 + len(arguments)))(table[place])
    return int(method(interface, *arguments))


def _adapters(dxgi: Any) -> Iterator[AdapterDescription]:
    factory = ctypes.c_void_p()
    if dxgi.CreateDXGIFactory1(_FACTORY.bytes_le, ctypes.pointer(factory)):
        return
    adapter = ctypes.c_void_p()
    number = 0
    while not _call(factory, _ENUMERATE_ADAPTERS, number, ctypes.byref(adapter)):
        description = AdapterDescription()
        if not _call(adapter, _GET_DESCRIPTION, ctypes.byref(description)):
            yield description
        _call(adapter, _RELEASE)
        number += 1
    _call(factory, _RELEASE)


def _used_bytes(pdh: Any) -> dict[tuple[int, int], int]:
    """By the adapter's LUID: its high part, and its low part."""
    query, counter = ctypes.c_void_p(), ctypes.c_void_p()
    if pdh.PdhOpenQueryW(None, None, ctypes.pointer(query)):
        return {}
    try:
        if pdh.PdhAddEnglishCounterW(query, _COUNTER, None, ctypes.pointer(counter)) or pdh.PdhCollectQueryData(query):
            return {}
        size, count = ctypes.c_uint32(), ctypes.c_uint32()
        arguments = counter, _AS_64_BITS, ctypes.pointer(size), ctypes.pointer(count)
        pdh.PdhGetFormattedCounterArrayW(*arguments, None)  # it only gives the size
        buffer = ctypes.create_string_buffer(size.value)
        if pdh.PdhGetFormattedCounterArrayW(*arguments, buffer):
            return {}
        items = (CounterItem * count.value).from_buffer(buffer)
        named = ((_INSTANCE.match(item.name or ""), item.value) for item in items)
        return {(int(luid[1], 16), int(luid[2], 16)): value for luid, value in named if luid}
    finally:
        pdh.PdhCloseQuery(query)


def memory_by_name(dxgi: Any, pdh: Any) -> dict[str, Memory]:
    """Two cards of one name cannot be told apart, and are left out."""
    used = _used_bytes(pdh)
    found: dict[str, list[Memory]] = {}
    for adapter in list(_adapters(dxgi)):
        if (taken := used.get((adapter.luid_high, adapter.luid_low))) is not None:
            name = bytes(adapter.name).decode("utf-16-le").partition("\0")[0].strip()
            found.setdefault(name, []).append(Memory(adapter.video_bytes, max(0, adapter.video_bytes - taken)))
    return {name: cards[0] for name, cards in found.items() if len(cards) == 1}


def windows_cards() -> dict[str, Memory]:
    """Empty on other systems, and where the performance counters are off."""
    if sys.platform == "win32":
        try:
            return memory_by_name(ctypes.windll.dxgi, ctypes.windll.pdh)
        except OSError as error:
            log.info("No reading of the cards' memory: %s", error)
    return {}
