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
    """Counts main after each step, as a reader would, and holds `status` to those counts."""

    def __init__(self, bergy):
        self.bergy, self.counts, self.steps = bergy, [0], []

    def look(self, step, count):
        self.steps.append(f"{step} -> {count}")
        self.counts.append(count)
        row, story = status(self.bergy), "\n".join(self.steps)
        assert row["rows"] == count, story
        reported = losses_in(row)
        assert set(reported) <= {loss for loss, _ in self.losses()}, f"a false loss after\n{story}"
        assert {loss for loss, stands in self.losses() if stands} <= set(reported), f"a missed loss after\n{story}"

    def losses(self):
        """Each true loss, and whether it must stand. It may go once main has had about as many rows again."""
        for place, (before, after) in enumerate(pairwise(self.counts), 1):
            if after < before and 10 * (before - after) >= before:
                yield (before - after, before), 10 * (before - max(self.counts[place:])) >= before - after
