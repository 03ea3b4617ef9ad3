"""Builds the targets of tests/fuzz with libFuzzer, ASan and UBSan, and runs each for a while.

The build, the inputs that reached new code, and those that failed are kept in the cache. After fixing a fault, copy
its input to tests/fuzz/corpus/<target>/, which `make test` replays.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from environment import CACHE, ROOT, cached_environment, run
from tidy import ENV, TARGET, TOOLCHAIN

WORK = CACHE / f"fuzz-{hashlib.sha256(bytes(ROOT)).hexdigest()[:12]}"
CORE = [f"src/{folder}/*.cc" for folder in ("base", "format", "expr", "storage", "catalog", "scan", "commit")]
SQL = ["src/sql/tokens.cc", "src/sql/parser*.cc", "src/sql/rewriter.cc"]
SOURCES = [*CORE, *SQL, "tests/core/generators.cc", "tests/fuzz/main.cc"]
LIBRARIES = ["fmt", "simdjson", "roaring", "deflate", "snappy", "zstd", "sqlite3"]
SANITIZERS = "-fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all"
# The largest buffer that a parser may ask for is 1 GiB, for decompressed metadata.
LIMITS = ["-timeout=20", "-malloc_limit_mb=1100", "-rss_limit_mb=2560", "-max_len=16384"]


def build(jobs: int) -> Path:
    clang = f"{cached_environment(ROOT / 'tools/clang.yml') / 'clang++-22'} {' '.join(TOOLCHAIN)} {SANITIZERS}"
    includes = f"-I{ROOT}/include -I{ROOT}/src -I{ROOT}/tests -isystem {ENV}/include"
    options = "-std=c++20 -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -DBERGY_FUZZ_SQL -DBERGY_VERSION='\"fuzz\"'"
    libraries = f"-L{ENV}/lib -Wl,-rpath,{ENV}/lib " + " ".join(f"-l{name}" for name in LIBRARIES)
    objects = {f"{path.parent.name}/{path.stem}.o": path for pattern in SOURCES for path in ROOT.glob(pattern)}
    rules = [
        f"rule compile\n  command = {clang} {includes} {options} -MD -MF $out.d -c $in -o $out",
        "  depfile = $out.d\n  deps = gcc\n  description = $out",
        f"rule link\n  command = {clang} --ld-path={ENV}/bin/{TARGET}-ld $in {libraries} -o $out",
        "  description = $out",
        *(f"build {name}: compile {source}" for name, source in objects.items()),
        f"build fuzzer: link {' '.join(sorted(objects))}\n",
    ]
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / "build.ninja").write_text("\n".join(rules))
    run(ENV / "bin/ninja", "-C", WORK, f"-j{jobs}")
    return WORK / "fuzzer"


def fuzz(program: Path, target: str, seconds: int) -> bool:
    found, log = WORK / "inputs" / target, WORK / f"{target}.log"
    found.mkdir(parents=True, exist_ok=True)
    options = [f"-max_total_time={seconds}", "-print_final_stats=1", f"-artifact_prefix={WORK}/{target}-"]
    command = [str(program), *LIMITS, *options, str(found), *map(str, ROOT.glob(f"tests/fuzz/corpus/{target}"))]
    variables = {"FUZZ_TARGET": target, "FUZZ_SEEDS": str(found), "UBSAN_OPTIONS": "print_stacktrace=1"}
    with log.open("w") as output:
        status = subprocess.run(command, env=os.environ | variables, stderr=output, check=False).returncode
    runs = sum(map(int, re.findall(r"executed_units: (\d+)", log.read_text(errors="replace"))))
    outcome = f"FAILED: see {log}" if status else "no fault"
    print(f"{target}: {runs:,} executions, {outcome}\n", end="", flush=True)  # one write, as threads share the line
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="run only these")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="targets at once")
    arguments = parser.parse_args()
    if arguments.seconds < 1 or arguments.jobs < 1:
        parser.error("--seconds and --jobs must be at least 1")
    program = build(arguments.jobs)
    known = subprocess.run([program], stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    if unknown := set(arguments.targets) - set(known):
        parser.error(f"there is no target {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = list(pool.map(lambda target: fuzz(program, target, arguments.seconds), arguments.targets or known))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
