"""Runs the helpers that race threads against a check. A scheduler may let one run end before any swap."""
import itertools

from box import wait_until


def fresh_directories(box, parent):
    """Each run of a helper needs an empty one."""
    return (box.mkdir(parent / str(number)) for number in itertools.count())


def until_both_outcomes(run):
    """Repeats `run` until the helper's calls have both passed and failed. Returns the sums of what it printed."""
    counts = []

    def both_seen():
        done = run()
        assert done.returncode == 0, done.stderr
        counts.append([int(word) for word in done.stdout.split()])
        sums = [sum(column) for column in zip(*counts, strict=True)]
        return sums if sums[0] and sums[1] else None

    return wait_until(both_seen, "a call that passes and a call that fails")


def until_won(run, won):
    """Repeats an unconfined `run` until `won(its output)`, which shows that the race can be won at all."""
    def attempt():
        done = run()
        assert done.returncode == 0, done.stderr
        return won(done.stdout)

    wait_until(attempt, "an unconfined run to win the race")
