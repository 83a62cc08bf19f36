"""Whether a block of CSV keeps to RFC 4180, with the same number of cells on every line."""

import numpy as np
from numpy.typing import NDArray

__all__ = ["is_regular"]

_QUOTE, _RETURN, _FEED = b'"\r\n'


def is_regular(block: bytes, separator: str, width: int) -> bool:
    r"""`width` is 2 or more. Lines may end as on Unix or on Windows.

    >>> is_regular(b'1,"a,""b"" "\r\n2,\n', ",", 2), is_regular(b'1,5" disk\n2,3" disk\n', ",", 2)
    (True, False)
    """
    text = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)

    def places(byte: int) -> NDArray[np.intp]:
        return np.flatnonzero(text == byte) if byte in block or byte == _FEED else np.zeros(0, int)

    quotes = places(_QUOTE)
    if len(quotes) % 2:
        return False
    # A doubled quotation mark counts as one that closes and one that opens. The last byte is a
    # line feed, which also stands in for the one before the first.
    borders = [ord(separator), _QUOTE, _FEED]
    before, after = text[quotes[::2] - 1], text[quotes[1::2] + 1]
    if not (np.isin(before, borders).all() and np.isin(after, [*borders, _RETURN]).all()):
        return False
    separators, returns, feeds = (
        found[quotes.searchsorted(found) % 2 == 0] if len(quotes) else found
        for found in map(places, (ord(separator), _RETURN, _FEED))
    )
    if len(separators) != len(feeds) * (width - 1) or (text[returns + 1] != _FEED).any():
        return False
    by_line = separators.reshape(len(feeds), width - 1)
    return bool((by_line[:, -1] < feeds).all() and (by_line[1:, 0] > feeds[:-1]).all())
