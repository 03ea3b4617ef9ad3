"""For tests of `status`: what it says of `db.t`, and a check of its losses against counting the rows of main."""

import json
import re
import shlex
from itertools import pairwise

CHECK_FAILED = 4
COUNT = "SELECT count(*) FROM db.t WHERE id % 2 < 2"  # the condition makes it read the rows


def status_rows(bergy, *arguments):
    done = bergy.run("--format", "json", "status", *arguments, status=None)
    rows = json.loads(done.stdout)
    assert done.returncode == (CHECK_FAILED if any(row["alerts"] for row in rows) else 0), done.stderr
    return rows


def status(bergy):
    [row] = status_rows(bergy, "db.t")
    return row


def kinds(row):
    return re.findall(r"(?:^|; )([a-z-]+): ", row["alerts"] or "")


def losses_in(row):
    """Newest first: how many rows went, and of how many."""
    found = re.findall(r"loss: lost (?:about )?([\d,]+) of ([\d,]+) row", row["alerts"] or "")
    return [tuple(int(number.replace(",", "")) for number in loss) for loss in found]


def losses(bergy):
    return losses_in(status(bergy))


def run_offered(bergy):
    """Runs the command of the first alert. It names no warehouse, since the fixture's is the default."""
    program, *words = shlex.split(status(bergy)["commands"].split("; ")[0])
    assert program == "bergy"
    return bergy.run(*words)


class Watch:
    """Is shown the ids of main after each step, as a reader saw them, and holds `status` to those."""

    def __init__(self, bergy):
        self.bergy, self.states, self.steps = bergy, [set()], []

    def look(self, step, ids):
        self.steps.append(f"{step} -> {len(ids)}")
        self.states.append(set(ids))
        row, story = status(self.bergy), "\n".join(self.steps)
        assert row["rows"] == len(ids), story
        reported, losses = set(losses_in(row)), list(self.losses())
        false = reported - {loss for loss, _, is_over in losses if not is_over}
        missed = {loss for loss, stands, _ in losses if stands} - reported
        assert not false | missed, f"false {false}, missed {missed}, after\n{story}"

    def losses(self):
        """Each true loss, whether it must stand, and whether it must have gone. Once main has had about as many rows
        again, or most of the same, either is right: a job may have loaded what it meant to."""
        for place, (before, after) in enumerate(pairwise(self.states), 1):
            lost, later = len(before) - len(after), self.states[place:]
            if lost > 0 and 10 * lost >= len(before):
                least_missing = min(len(before) - max(map(len, later)), len(before.difference(*later)))
                yield (lost, len(before)), 10 * least_missing >= lost, before <= later[-1]
