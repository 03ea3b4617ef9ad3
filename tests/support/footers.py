"""Changes a Parquet file's footer, which is in Thrift's compact encoding."""

import io

LIST, STRUCT = 9, 12


def varint(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else (byte & 127) | varint(stream) << 7


def list_header(stream):
    count, kind = divmod(stream.read(1)[0], 16)
    return varint(stream) if count == 15 else count, kind


def fields(stream):
    """Gives the id and the kind of each field of a struct. The caller reads its value."""
    number = 0
    while header := stream.read(1)[0]:
        number = number + (header >> 4) if header >> 4 else varint(stream) >> 1
        yield number, header & 15


def raw_value(stream, kind):
    start = stream.tell()
    if kind in (4, 5, 6):
        varint(stream)
    elif kind == 8:
        stream.read(varint(stream))
    elif kind == LIST:
        count, inner = list_header(stream)
        for _ in range(count):
            raw_value(stream, inner)
    elif kind == STRUCT:
        for _, inner in fields(stream):
            raw_value(stream, inner)
    else:
        stream.read({1: 0, 2: 0, 3: 1}[kind])
    return stream.getvalue()[start : stream.tell()]


def reverse_row_groups(path):
    """The footer then lists them from the last to the first. The file keeps its size."""
    with path.open("r+b") as file:
        file.seek(-8, io.SEEK_END)
        size = int.from_bytes(file.read(4), "little")
        start = file.seek(-8 - size, io.SEEK_END)
        footer = io.BytesIO(file.read(size))
        for number, kind in fields(footer):
            if number == 4:
                break
            raw_value(footer, kind)
        count, _ = list_header(footer)
        file.seek(start + footer.tell())
        file.writelines(reversed([raw_value(footer, STRUCT) for _ in range(count)]))
