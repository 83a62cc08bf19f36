import random

from streamconf.kafka import inbox as module
from streamconf.kafka.inbox import Inbox
from tests.kafka.messages import GET, Message

PREDICTIONS, LABELS = ("predictions", 0), ("labels", 0)


def messages(place, stamps, start=0, value=b""):
    return [Message(value, None, place[0], n, stamp) for n, stamp in enumerate(stamps, start)]


def two_topics():
    return Inbox(GET, {PREDICTIONS: 0, LABELS: 0})


def test_a_backlog_is_merged_by_time_however_it_is_fetched():
    rng = random.Random(0)
    unread = {
        PREDICTIONS: messages(PREDICTIONS, range(0, 1000, 2)),
        LABELS: messages(LABELS, range(1, 1000, 2)),
    }
    inbox = two_topics()
    while places := [place for place in unread if unread[place]]:
        place, count = rng.choice(places), rng.randrange(1, 100)
        inbox.add(place, unread[place][:count])
        del unread[place][:count]
        inbox.release(lambda place: not unread[place])
    assert [message.timestamp for message in inbox.ready] == list(range(1000))


def test_a_topic_keeps_its_order_whatever_its_timestamps():
    inbox = two_topics()
    inbox.add(PREDICTIONS, messages(PREDICTIONS, [5, 2**62, 1, -1]))
    inbox.add(LABELS, messages(LABELS, [3]))
    inbox.release(lambda place: True)
    assert [message.offset for message in inbox.ready if message.topic == "predictions"] == [
        0,
        1,
        2,
        3,
    ]


def test_a_topic_that_is_behind_but_silent_holds_the_other_only_for_a_while(monkeypatch):
    inbox = two_topics()
    inbox.add(PREDICTIONS, messages(PREDICTIONS, [1]))
    inbox.release(lambda place: place == PREDICTIONS)
    assert not inbox.ready
    monkeypatch.setattr(module, "PATIENCE_SECONDS", 0)
    inbox.release(lambda place: place == PREDICTIONS)
    assert len(inbox.ready) == 1


def test_a_topic_that_runs_ahead_is_not_read_until_the_other_follows():
    inbox = two_topics()
    inbox.add(LABELS, messages(LABELS, range(100), value=bytes(200_000)))
    inbox.release(lambda place: False)
    assert inbox.wanted() == {PREDICTIONS: 0}
    inbox.add(PREDICTIONS, messages(PREDICTIONS, [90]))
    inbox.release(lambda place: False)
    assert inbox.wanted() == {PREDICTIONS: 1, LABELS: 100}
