"""The apostrophe that keeps a spreadsheet from changing text. Exports put it on, and reading takes it off."""

import pyarrow as pa
import pyarrow.compute as pc

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|(nov|dec)(ember)?)"
)
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_LEFT_ALONE = (
    r"(\s*[=+\-@]|[\t\r\n]|[\s$(.]*\d[\d\s.,/:e+%)\-]*$|(true|false)$"
    rf"|\d+[ ./-]?{_MONTH}[\d ,./-]*$|{_MONTH}[ ./-]?\d[\d ,./-]*$)"
)


def guarded(text: pa.Array) -> pa.Array:
    """Text as it must be written for a spreadsheet to leave it alone.

    >>> guarded(pa.array(["=1+1", "3-4", "Oct-24", "2p170"])).to_pylist()
    ["'=1+1", "'3-4", "'Oct-24", '2p170']
    """
    return pc.replace_substring_regex(text, f"(?i)^'*{_NOT_LEFT_ALONE}", r"'\0")


def unguarded(text: pa.Array) -> pa.Array:
    """The exact inverse of `guarded`. Any other apostrophe is part of the text.

    >>> unguarded(pa.array(["'3-4", "'t Hooft"])).to_pylist()
    ['3-4', "'t Hooft"]
    """
    return pc.replace_substring_regex(text, f"(?i)^'('*{_NOT_LEFT_ALONE})", r"\1")
