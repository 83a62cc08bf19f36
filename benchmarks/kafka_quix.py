"""The worker's job in Quix Streams: a label join, river's RollingQuantile in State, exactly once.

Quix Streams pins another confluent-kafka, so `kafka_runs.py` runs this in a venv of its own:

    python kafka_quix.py BROKER GROUP STATE_FOLDER
"""

import pickle
import sys

from quixstreams import Application
from quixstreams.state.rocksdb import RocksDBOptions
from river.stats import RollingQuantile


def handle(event, state):
    if "y" not in event:
        state.set(f"pending/{event['id']}", event["y_pred"])
        # Kept apart from the window, so that a prediction does not pay for unpickling that.
        radius = state.get("radius")
        return {
            "key": event["key"],
            "id": event["id"],
            "lower_90": None if radius is None else event["y_pred"] - radius,
            "upper_90": None if radius is None else event["y_pred"] + radius,
        }
    y_pred = state.get(f"pending/{event['id']}")
    if y_pred is not None:
        state.delete(f"pending/{event['id']}")
        window = state.get("window") or RollingQuantile(q=0.9, window_size=1000)
        window.update(abs(event["y"] - y_pred))
        state.set("window", window)
        state.set("radius", window.get())
    return None


def main(broker, group, state_folder):
    app = Application(
        broker_address=broker,
        consumer_group=group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,  # Twenty times the worker's, which favours Quix Streams.
        state_dir=state_folder,
        rocksdb_options=RocksDBOptions(dumps=pickle.dumps, loads=pickle.loads),
        loglevel="WARNING",
    )
    events = app.dataframe(app.topic(f"{group}-events"))
    intervals = events.apply(handle, stateful=True).filter(lambda interval: interval is not None)
    intervals.to_topic(app.topic(f"{group}-intervals"))
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
