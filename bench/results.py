"""The record of one run, as its JSON file holds it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


class Failed(Exception):
    """An attempt that has no usable time. The message is published."""


@dataclass(frozen=True)
class Effort:
    """How often an engine runs, and the seconds after which a run is stopped."""

    runs: int = 3
    cap: float = 180
    slow_runs: int = 1
    slow_cap: float = 20


@dataclass
class Result:
    """One engine on one workload. Each list has the seconds of each run."""

    workload: str
    engine: str
    wall: list[float] = field(default_factory=list)  # the whole process
    inner: list[float] = field(default_factory=list)  # from loading the table to the end, by the rival's own clock
    warm: list[float] = field(default_factory=list)  # the same, in a JVM that has done the job before
    queries: dict[str, float] = field(default_factory=dict)  # of a session: each one's median; `warm` has their mean
    peak_mb: float = 0
    output_mb: float | None = None  # of a compaction
    requests: int | None = None  # to S3
    note: str = ""  # what the check found
    failure: str = ""


@dataclass
class Run:
    suite: str
    scale: str
    command: str
    date: str
    hardware: str
    versions: list[str]
    effort: Effort
    load: float  # the load average at the start
    minutes: float = 0
    results: list[Result] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def read(path: Path) -> "Run":
        fields = json.loads(path.read_text())
        results = [Result(**result) for result in fields["results"]]
        return Run(**fields | {"effort": Effort(**fields["effort"]), "results": results})
