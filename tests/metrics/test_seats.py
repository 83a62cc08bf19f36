import numpy as np

from streamconf.metrics.seats import Seats


def test_a_million_restless_keys_make_few_series_in_an_hour():
    seats, rng, ever = Seats(20), np.random.default_rng(0), set()
    for second in range(3600):
        shortfalls = dict.fromkeys(seats.holders, 0.0)
        shortfalls |= dict.fromkeys(rng.integers(10**6, size=20).tolist(), 5.0)
        seats.contest(shortfalls, 1000.0 + second)
        assert len(seats.holders) == 20
        ever.update(seats.holders)
    assert 20 * 55 < len(ever) <= 20 * 62


def test_only_a_clearly_worse_key_takes_a_seat_and_takes_the_best_ones():
    seats = Seats(2)
    seats.contest({"a": 3.0, "b": 2.0, "c": 1.0}, 0.0)
    seats.contest({"a": 3.0, "b": 2.0, "c": 2.2}, 100.0)
    assert seats.holders == ["a", "b"]
    seats.contest({"a": 3.0, "b": 2.0, "c": 9.0}, 101.0)
    assert seats.holders == ["a", "c"]
