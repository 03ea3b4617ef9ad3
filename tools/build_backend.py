"""What pip calls to build the package from source (PEP 517). Runs on the user's Python, with no packages."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit(f"error: bergy needs Linux on x86-64, and this is {sys.platform} on {platform.machine()}")
    if not shutil.which("make"):
        sys.exit("error: building bergy needs make\nhint: on Debian or Ubuntu:  sudo apt-get install make")
    # With these pip hides the installed packages, its own among them, from every Python that the build starts.
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    variables["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(["make", "wheel"], cwd=ROOT, env=variables, check=True)
    [wheel] = (ROOT / "build/dist").glob("*.whl")
    shutil.copy(wheel, wheel_directory)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Packs the last commit."""
    [version] = re.findall(r"project\(bergy VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    name, archive = f"bergy-{version}", Path(sdist_directory, f"bergy-{version}.tar.gz").resolve()
    facts = f"--add-virtual-file={name}/PKG-INFO:Metadata-Version: 2.2\nName: bergy\nVersion: {version}\n"
    subprocess.run(["git", "archive", f"--prefix={name}/", facts, f"--output={archive}", "HEAD"], cwd=ROOT, check=True)
    return archive.name
