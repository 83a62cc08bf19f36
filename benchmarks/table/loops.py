"""The caller's loop around anything that has `predict` and `update`."""

from collections import deque

from benchmarks.harness import microseconds


def ticketed(predict, update, events, delay, least=1):
    """µs an event. `events(count)` gives each one's arguments for `predict`, and for `update`.

    Work that comes only now and then needs a round of at `least` so many events to show.
    """
    waiting = deque((predict(*given), outcome) for given, outcome in events(delay))

    def contender(count):
        rows = list(events(count))

        def job():
            for given, outcome in rows:
                waiting.append((predict(*given), outcome))
                issued, outcome = waiting.popleft()
                update(issued, *outcome)

        return job

    return microseconds(contender, least=least)


def arguments(*columns):
    """A tuple of plain Python values for each row of the columns."""
    return zip(*(column.tolist() for column in columns), strict=True)
