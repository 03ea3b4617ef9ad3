"""The package as pip installs it, in a clean virtual environment that cannot see the checkout or its build environment.

BERGY_INSTALL is what pip is given: a wheel, or a git+file URL.
"""

import os
import shlex
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from support.rest_mock import Mock

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tools"))

from environment import cached_environment  # noqa: E402

SOURCE = os.environ["BERGY_INSTALL"]
# The last stands for all that the stable ABI serves, and is not the one that the module was built with.
MODULES = {
    "310": "_native.cpython-310-x86_64-linux-gnu.so",
    "311": "_native.cpython-311-x86_64-linux-gnu.so",
    "314": "_native.abi3.so",
}
VERSIONS = list(MODULES) if SOURCE.endswith(".whl") else ["310"]  # each install from git is a build


@pytest.fixture(scope="module")
def venvs(tmp_path_factory):
    made = {}
    for version in VERSIONS:
        venv = made[version] = tmp_path_factory.mktemp("a venv")
        python = cached_environment(ROOT / f"tools/python{version}.yml") / "python"
        subprocess.run([python, "-m", "venv", "--without-pip", venv], check=True)
        subprocess.run([python, "-m", "pip", "--python", venv, "install", "--quiet", SOURCE], check=True)
    return made


def run_alone(venv, folder, *command, setup="true"):
    """In a mount namespace of its own, where empty folders lie over the checkout and its environment."""
    hidden = "; ".join(f"mount -t tmpfs none {shlex.quote(str(path))}" for path in ((ROOT / ".env").resolve(), ROOT))
    script = f'set -e; {hidden}; {setup}; exec "$@"'
    variables = {"PATH": f"{venv}/bin:/usr/bin:/bin", "HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true"}
    arguments = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command]
    return subprocess.run(arguments, cwd=folder, env=variables, capture_output=True, text=True, timeout=300)


def test_the_checkout_is_out_of_reach(venvs, tmp_path):
    done = run_alone(venvs["310"], tmp_path, "find", ROOT, "-mindepth", "1")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@pytest.mark.parametrize("version", VERSIONS)
def test_the_main_job(venvs, version, tmp_path):
    job = shutil.copy(Path(__file__).with_name("job.py"), tmp_path)
    done = run_alone(venvs[version], tmp_path, "python", job)
    assert (done.returncode, done.stdout.strip()) == (0, MODULES[version]), done.stderr


def test_the_adapter_for_dbt_is_whole(venvs):
    [packages] = venvs["310"].glob("lib/python3.10/site-packages")
    for folder in ("dbt", "bergy/dbt"):
        sources, installed = (
            {path.relative_to(root) for path in (root / folder).rglob("*.*") if path.suffix != ".pyc"}
            for root in (ROOT / "python", packages)
        )
        assert installed == sources != set()
    assert not (packages / "dbt/__init__.py").exists()  # it would overwrite dbt's own
    assert "Provides-Extra: dbt" in next(packages.glob("bergy-*.dist-info/METADATA")).read_text(encoding="utf-8")


def test_no_library_names_the_build_environment(venvs):
    libraries = list(venvs["310"].glob("lib/*/site-packages/bergy/lib/*"))
    assert libraries
    assert [path.name for path in libraries if b"/.env/ssl" in path.read_bytes()] == []


@pytest.mark.parametrize("client", ["command", "python"])
@pytest.mark.parametrize("bundle", ["certs/ca-certificates.crt", "ca-bundle.pem", None], ids=["Debian", "SUSE", "none"])
def test_https_trusts_the_systems_certificates(venvs, tmp_path, bundle, client):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
    openssl = [Path(sys.prefix) / "bin/openssl", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*openssl, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    def answer(request):
        if request.path.endswith("/config"):
            return 200, {"defaults": {}, "overrides": {}}
        return 200, {"namespaces": [] if "parent" in request.query else [["over_https"]]}

    setup = "mount -t tmpfs none /etc/ssl; mkdir /etc/ssl/certs"
    setup += f"; cp certificate.pem /etc/ssl/{bundle}" if bundle else ""
    commands = {
        "command": ["bergy", "sql", "-c", "SHOW NAMESPACES"],
        "python": ["python", "-c", "import ssl, bergy; print(bergy.connect().sql('SHOW NAMESPACES'))"],
    }
    with Mock(answer, tls) as mock:
        (tmp_path / ".pyiceberg.yaml").write_text(f"catalog:\n  lake:\n    uri: {mock.url}\n")
        done = run_alone(venvs["310"], tmp_path, *commands[client], setup=setup)
    assert ("over_https" in done.stdout, bool(mock.requests)) == (bool(bundle), bool(bundle)), done.stderr
    assert bundle or "ssl.cabundle" in done.stderr
