"""How far bergy is ahead of the fastest rival, and whether that meets the target."""

import math
from dataclasses import dataclass
from statistics import median

from bench.results import Result, Run
from bench.workloads import OTHER_FORMATS, SPEED, Workload


def seconds(result: Result) -> float:
    """The time that counts: the warm time where there is one, DuckDB's after start-up, or else the whole process's."""
    return median(result.warm or (result.engine == "duckdb" and result.inner) or result.wall)


def times(ratio: float) -> str:
    """Rounds down, so that a lead that misses its target never reads as if it met it."""
    digits = 0 if ratio >= 10 else 1 if ratio >= 1 else 2
    return f"{math.floor(round(ratio * 10**digits, 6)) / 10**digits:.{digits}f}x"


@dataclass(frozen=True)
class Standing:
    workload: Workload
    bergy: Result | None  # None if it was left out
    rival: Result | None  # the fastest of those that finished with the right result

    @property
    def lead(self) -> float | None:
        if not self.bergy or self.bergy.failure or not self.rival:
            return None
        return seconds(self.rival) / seconds(self.bergy)

    @property
    def worst_query(self) -> tuple[float, str] | None:
        """In a session, the least lead and the query that has it."""
        if not self.bergy or not self.rival:
            return None
        theirs = self.rival.queries
        return min(((theirs[name] / ours, name) for name, ours in self.bergy.queries.items()), default=None)

    def misses(self) -> list[str]:
        """The parts of the target that were not met."""
        if self.lead is None or not self.bergy or not self.rival:
            return ["no lead measured"]
        workload = self.workload
        missed = {
            "time": workload.lead and self.lead < workload.lead,
            "worst query": workload.floor and self.worst_query and self.worst_query[0] < workload.floor,
            "memory": workload.max_mb and self.bergy.peak_mb >= workload.max_mb,
            "output": workload.no_larger and (self.bergy.output_mb or 0) > (self.rival.output_mb or 0),
        }
        return [part for part, is_missed in missed.items() if is_missed]


def standings(run: Run) -> list[Standing]:
    found = []
    for name, workload in SPEED.items():
        if results := {result.engine: result for result in run.results if result.workload == name}:
            bergy = results.pop("bergy", None)
            finished = [r for r in results.values() if not r.failure and r.engine not in OTHER_FORMATS]
            found.append(Standing(workload, bergy, min(finished, key=seconds, default=None)))
    return found
