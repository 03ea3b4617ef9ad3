"""Files to read, behind the protocol of S3 on loopback."""

from urllib.parse import parse_qs, unquote

from support.rest_mock import Mock


def bucket(files):
    """As much of S3 as reading takes."""

    def answer(request):
        key = unquote(request.path).removeprefix("/b").lstrip("/")
        if not key:
            [prefix] = parse_qs(request.query)["prefix"]
            found = "".join(
                f"<Contents><Key>{name}</Key><Size>{len(content)}</Size>"
                "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                for name, content in files.items()
                if name.startswith(prefix)
            )
            return 200, f"<ListBucketResult><IsTruncated>false</IsTruncated>{found}</ListBucketResult>".encode()
        if key not in files:
            return 404, b"<Error><Code>NoSuchKey</Code></Error>"
        size = len(files[key])
        if "range" not in request.headers:
            return 200, files[key]
        return 206, files[key], {"Content-Range": f"bytes 0-{size - 1}/{size}"}

    return Mock(answer)


def with_store(bergy, store):
    """The command, with a catalog that reaches the store."""
    settings = f"s3.endpoint: '{store.url}', s3.access-key-id: k, s3.secret-access-key: s, s3.region: r"
    catalog = f"uri: 'sqlite:///{bergy.folder}/c.db', warehouse: '{bergy.warehouse}', {settings}"
    (bergy.folder / "c.yaml").write_text(f"catalog: {{lake: {{{catalog}}}}}")
    bergy.env["BERGY_CONFIG"] = str(bergy.folder / "c.yaml")
    return bergy.command()[:1]
