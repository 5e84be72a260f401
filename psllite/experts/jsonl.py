"""Files of JSON records, as corpora and logs are kept."""

import json
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

from psllite._util.spelling import nearest
from psllite.errors import DataError


def json_records(text: str, path: str | PathLike[str], hint: str = "") -> Iterator[tuple[str, Any]]:
    """(place, record) for each line, or for each entry of a file that is one list."""
    if text.lstrip().startswith("[") and (records := _json_list(text)):
        yield from ((f"{path}, entry {number}", one) for number, one in enumerate(records, 1))
        return
    # Not splitlines: JSON strings may hold U+2028 and its like unescaped.
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise DataError(
                f"{path}:{number}:{error.colno}: not JSON ({error.msg}); "
                + (hint or "each line must be one whole record")
            ) from None
        except RecursionError:
            raise DataError(f"{path}:{number}: the JSON is nested too deeply") from None
        except ValueError as error:
            raise DataError(f"{path}:{number}: {error}") from None
        yield f"{path}:{number}", record


def _json_list(text: str) -> list[Any]:
    try:
        return list(json.loads(text))
    except (ValueError, RecursionError):
        return []


def check_fields(
    record: Mapping[str, Any], what: str, required: Sequence[str], optional: Sequence[str]
) -> None:
    """Refuse a record that lacks a required field, or seems to misspell any."""
    others = record.keys() - {*required, *optional}
    for key in (*required, *optional):
        if key not in record:
            misspelt = nearest(key, others, cutoff=0.8) if others else None
            if misspelt or key in required:
                hint = f", but has {json.dumps(misspelt)}" if misspelt else ""
                raise DataError(f'{what} has no "{key}"{hint}')
