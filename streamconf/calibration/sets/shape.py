"""How a prediction set's numbers are laid out."""

import struct
from array import array

from streamconf.calibration.sets.classes import Class, Places


class Shape:
    """What all sets share that were issued while the same classes were known.

    A set's cells are its scores by place, and then the thresholds of each level in rising order:
    one for all places, or one for each if they differ by class or by their label-shift weight.
    `places` may go on to hold later classes, which are unlisted here.
    """

    def __init__(
        self,
        names: tuple[Class, ...],
        places: Places,
        levels: tuple[float, ...],
        by_class: bool,
        shifted: bool,
    ) -> None:
        self.names, self.places, self.levels = names, places, levels
        self.by_class, self.shifted = by_class, shifted
        self.width = width = len(names) + 1
        self.tickets = width if by_class else 1
        self.stride = int(by_class or shifted)  # from one place's threshold to the next
        self.span = span = width if self.stride else 1
        self.starts = [width + span * sorted(levels).index(level) for level in levels]
        self.blank = array("d", [0.0]) * (width + span * len(levels))
        self.write_probabilities = struct.Struct(f"8x{len(names)}d").pack_into
