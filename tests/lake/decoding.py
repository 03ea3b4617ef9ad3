"""Searches every file of a folder for a value, with readers that are not bergy's."""

import gzip
import io
import zlib

import python.conftest  # noqa: F401 (puts PyArrow on the path)


def read_long(stream):
    number = shift = 0
    while True:
        [byte] = stream.read(1)
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return number >> 1 ^ -(number & 1)


def avro_blocks(content):
    """Avro stores each string and each bound as it is, so the blocks need only be unpacked."""
    stream, header = io.BytesIO(content[4:]), {}
    while count := read_long(stream):
        for _ in range(count):
            key = stream.read(read_long(stream))
            header[key] = stream.read(read_long(stream))
    sync = stream.read(16)
    unpack = {b"null": bytes, b"deflate": lambda block: zlib.decompress(block, -15)}[header.get(b"avro.codec", b"null")]
    while stream.tell() + 4 < len(content):
        read_long(stream)
        yield unpack(stream.read(read_long(stream)))
        assert stream.read(16) == sync


def decoded(content):
    """The format is told by the first bytes, since the files of a backup have no endings."""
    from pyarrow import BufferReader, orc, parquet

    if content.startswith(b"PAR1"):
        file = parquet.ParquetFile(BufferReader(content))
        return repr((file.read(use_threads=False).to_pydict(), file.metadata.to_dict())).encode()
    if content.startswith(b"ORC"):
        return repr(orc.ORCFile(BufferReader(content)).read().to_pydict()).encode()
    if content.startswith(b"Obj\x01"):
        return b"".join(avro_blocks(content))
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else b""


def traces(folder, value="SECRET"):
    """The files and folders that have the value in their name, in their bytes, or once they are decoded."""

    def has_it(path):
        content = path.read_bytes() if path.is_file() else b""
        return value in path.name or value.encode() in content or value.encode() in decoded(content)

    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if has_it(path))
