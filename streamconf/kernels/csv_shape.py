"""Whether a block of CSV keeps to RFC 4180, with the same number of cells on every line."""

from typing import Any

from streamconf.kernels.jit import entry

_QUOTE, _RETURN, _FEED = b'"\r\n'


@entry
def is_regular(text: Any, separator: int, width: int) -> bool:
    """`text` is bytes that end with a line feed. Lines may end as on Unix or on Windows."""
    separators, quoted, before = 0, False, _FEED
    for at, byte in enumerate(text):
        if byte > _QUOTE and not quoted:  # all that most bytes need
            separators, before = separators + (byte == separator), byte
            continue
        if byte == _QUOTE:
            # A doubled one counts as one that closes and one that opens.
            beside = text[at + 1] if quoted else before
            if beside not in (separator, _QUOTE, _FEED, _RETURN):
                return False
            quoted = not quoted
        elif not quoted:
            separators += byte == separator
            if byte == _RETURN and text[at + 1] != _FEED:
                return False
            if byte == _FEED:
                if separators != width - 1:
                    return False
                separators = 0
        before = byte
    return not quoted
