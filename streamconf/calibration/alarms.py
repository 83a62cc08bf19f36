"""Fetches a key's alarm from the compiled monitor, or from a river detector in its place."""

import copy
from types import ModuleType
from typing import Any

from streamconf.calibration.keys import Key
from streamconf.drift.alarms import DIRECTIONS, Alarm
from streamconf.drift.settings import Drift
from streamconf.errors import StateError
from streamconf.kernels.drift import relay
from streamconf.storage.store import Store

__all__ = ["DIRECTIONS", "KEPT_ALARMS", "Alarm", "AlarmSource"]

KEPT_ALARMS = 1000  # by a calibrator


class AlarmSource:
    def __init__(self, store: Store, method: ModuleType, drift: Drift | None) -> None:
        self._store, self._method = store, method
        self._plugin = copy.deepcopy(drift.plugin) if drift else None
        self._convert = bool if drift and drift.takes_misses else abs
        self._detectors: dict[int, Any] = {}

    def fetch(self, key: Key, row: int) -> Alarm | None:
        """Call this whenever a kernel says that a key has something to show."""
        with self._store.lock:
            if self._plugin is not None and not self._consult_plugin(row):
                return None
            return Alarm.from_record(key, self._store.column("drift", "monitor", "alarm")[row])

    def require_saveable(self) -> None:
        if self._plugin is not None:
            raise StateError(
                f"a calibrator with a plug-in detector ({type(self._plugin).__name__}) cannot be "
                "saved or copied, as saved state holds no Python objects; use a built-in detector"
            )

    def _consult_plugin(self, row: int) -> bool:
        if row not in self._detectors:
            self._detectors[row] = copy.deepcopy(self._plugin)
        store, detector = self._store, self._detectors[row]
        while due := relay.next_due(store.heap, store.keys, row):
            serial, time, value = due
            detector.update(self._convert(value))
            if detector.drift_detected:
                sound = relay.sounder_for(self._method)
                while not sound(store.heap, store.keys, row, serial, time):
                    store.make_room()
                return True
        return False
