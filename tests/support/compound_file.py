"""Writes the compound files of Microsoft's [MS-CFB], in which Outlook saves a message."""

from struct import pack

_END, _FREE, _TABLE = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD
_SECTOR = 4096  # that of version 4, which is also the size from which a stream is not a mini stream


class _Sectors:
    def __init__(self, size):
        self.size, self.data, self.chains = size, bytearray(), []

    def add(self, content):
        """Return the first sector of the new chain."""
        first, count = len(self.chains), -(-len(content) // self.size)
        self.data += content.ljust(count * self.size, b"\0")
        self.chains += [*range(first + 1, first + count), _END][:count]
        return first if count else _END

    def table(self):
        return pack(f"<{len(self.chains)}I", *self.chains) + b"\xff" * (-4 * len(self.chains) % _SECTOR)


def compound_file(tree):
    """A name in `tree` has the bytes of a stream, or another tree."""
    sectors, mini = _Sectors(_SECTOR), _Sectors(64)
    entries = [None]

    def entry(name, kind, left, right, child, start, size):
        coded = f"{name}\0".encode("utf-16-le")
        return pack("<64sH2B3I36xIQ", coded, len(coded), kind, 1, left, right, child, start, size)

    def add(items):
        """Add the entries of one storage as a balanced tree, and return the number of its top."""
        if not items:
            return _FREE
        middle = len(items) // 2
        name, content = items[middle]
        sides = add(items[:middle]), add(items[middle + 1 :])
        if isinstance(content, dict):
            made = entry(name, 1, *sides, add(in_order(content)), 0, 0)
        else:
            made = entry(
                name, 2, *sides, _FREE, (mini if len(content) < _SECTOR else sectors).add(content), len(content)
            )
        entries.append(made)
        return len(entries) - 1

    def in_order(storage):
        return sorted(storage.items(), key=lambda item: (len(item[0]), item[0].upper()))

    top = add(in_order(tree))
    entries[0] = entry("Root Entry", 5, _FREE, _FREE, top, sectors.add(bytes(mini.data)), len(mini.data))
    directory, mini_table = sectors.add(b"".join(entries)), sectors.add(mini.table())
    first, count = len(sectors.chains), len(sectors.chains) // 1000 + 1
    sectors.chains += [_TABLE] * count
    sizes = -(-len(entries) // 32), count, directory, 0, _SECTOR, mini_table, len(mini.table()) // _SECTOR, _END, 0
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + pack("<16x5H6x9I", 0x3E, 4, 0xFFFE, 12, 6, *sizes)
    header += pack("<109I", *range(first, first + count), *[_FREE] * (109 - count))
    return header.ljust(_SECTOR, b"\0") + bytes(sectors.data) + sectors.table().ljust(count * _SECTOR, b"\xff")


def outlook_item(header_bytes, properties, **storages):
    """A property is a number, a string, or bytes. Those of an 8-bit string come in a list."""
    item = {"__properties_version1.0": bytes(header_bytes), **storages}
    for key, value in properties.items():
        if isinstance(value, int):
            item["__properties_version1.0"] += pack("<2HIQ", 3, key, 0, value)
        elif isinstance(value, str):
            item[f"__substg1.0_{key:04X}001F"] = value.encode("utf-16-le")
        else:
            item[f"__substg1.0_{key:04X}{'001E' if isinstance(value, list) else '0102'}"] = (
                value[0] if isinstance(value, list) else value
            )
    return item
