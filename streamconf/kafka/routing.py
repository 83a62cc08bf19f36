"""Notices labels that land on another partition than their predictions.

Java and kafka-python place a key by murmur2, and librdkafka by CRC32. Between
two such writers most labels never meet their prediction, and nothing else fails.
"""

import logging
import math
import time
import zlib
from collections.abc import Callable, Iterable

from kafka.partitioner.default import murmur2

from streamconf.kafka.logs import log

SAMPLE = 8
LABELS_PER_VERDICT = 1000
# Two partitioners agree on half the keys of two partitions, and on fewer of more.
UNMATCHED_SHARE = 0.3
REPEAT_SECONDS = 600

_HASHES: dict[str, Callable[[bytes], int]] = {
    "murmur2": lambda key: murmur2(key) & 0x7FFFFFFF,
    "CRC32": zlib.crc32,
}
_MEND = (
    "The likely cause is the partitioner: give predictions and labels the same message key and "
    "the same partitioner (partitioner=murmur2_random in librdkafka)"
)


class RoutingWatch:
    def __init__(self, partition: int, partitions: int) -> None:
        self._partition, self._partitions = partition, partitions
        self._explains_predictions = set(_HASHES)
        self._predictions_sampled = 0
        self._labels = self._lone = 0
        self._warned_at = -math.inf

    def see_keys(
        self, of_predictions: Iterable[bytes | None], of_lone_labels: Iterable[bytes | None]
    ) -> None:
        """Compare a few message keys, which tells from the first batch."""
        for key in of_predictions:
            self._explains_predictions &= self._hashes_leading_here(key)
            self._predictions_sampled += 1
        if self._explains_predictions and self._predictions_sampled >= SAMPLE:
            for key in of_lone_labels:
                if not self._explains_predictions & self._hashes_leading_here(key):
                    by = " or ".join(sorted(self._explains_predictions))
                    self._warn(
                        f"a label is here, but {by}, which places predictions, puts it elsewhere"
                    )

    def see_counts(self, labels: int, lone: int) -> None:
        """Catch what the keys cannot show, such as a custom partitioner.

        `lone` counts labels that found no prediction, less those whose prediction has come since.
        """
        self._labels += labels
        self._lone += lone
        if self._labels >= LABELS_PER_VERDICT:
            if self._lone > UNMATCHED_SHARE * self._labels:
                self._warn(
                    f"{self._lone} of {self._labels} labels found no prediction on this partition"
                )
            self._labels = self._lone = 0

    def _hashes_leading_here(self, key: bytes | None) -> set[str]:
        return {
            name
            for name, of in _HASHES.items()
            if key is not None and of(key) % self._partitions == self._partition
        }

    def _warn(self, evidence: str) -> None:
        if self._partitions > 1 and time.monotonic() - self._warned_at > REPEAT_SECONDS:
            self._warned_at = time.monotonic()
            log(
                logging.WARNING,
                "labels_misrouted",
                f"{evidence}. {_MEND}",
                partition=self._partition,
            )
