"""Where a text table starts: below any titles, and below its header if it has one."""

from psllite.errors import DataError
from psllite.store import headers
from psllite.store.headers import Row
from psllite.store.messages import excerpt, wrong_width
from psllite.store.sample import Sample
from psllite.store.separators import TAB, is_number
from psllite.store.sheet import Header

_MOST_TITLES = 20


def find_start(sample: Sample) -> tuple[int, Row, Header]:
    """The first row of data, the names of the columns, and whether that row may be them."""
    top = _top(sample)
    row, option = sample.rows[top], sample.options.get("header")
    picked = [*(sample.options.get("columns") or ()), sample.options.get("value")]
    if option is None and any(isinstance(column, str) for column in picked):
        option = True
    if option is not False and top and _is_ragged_header(sample, top - 1):
        _check_titles(sample, top - 1, announced=True)
        return top, [cell for cell in sample.rows[top - 1] if cell], Header.NO
    verdict = sample.judge(top) if option is None else Header.NO
    clean = sample.separator == TAB and top == 0
    skip = option or verdict is Header.CERTAIN or (verdict is Header.LIKELY and not clean)
    _check_titles(sample, top, announced=bool(skip))
    if not skip:
        if verdict is Header.POSSIBLE and (sample.separator == TAB or sample.width == 1):
            verdict = Header.UNLIKELY
        return top, (), verdict
    if option is None and not headers.is_plain(row):
        sample.doubts.append(
            f"{sample.place(top)}: {excerpt(list(row))} is taken for a header and left out; "
            "the option header says whether there is one"
        )
    return top + 1, row, Header.NO


def _top(sample: Sample) -> int:
    """The first row of the table: its header or its first atom."""
    top = next((i for i, row in enumerate(sample.rows) if len(row) == sample.width), 0)
    if sample.options.get("skip_rows") is not None:
        return int(top == 1 and _is_ragged_header(sample, 0))
    if top > _MOST_TITLES:
        return 0
    comments = next((i for i, line in enumerate(sample.lines) if line.text[:2] != "# "), 0)
    if comments > top and (sample.separator != TAB or top):
        return comments
    if comments > top and sample.judge(top) is not Header.CERTAIN:
        _doubt_title(sample)
    # A title may be as wide as the table by chance. Then an empty line sets it apart.
    for later in range(top + 1, min(top + 5, len(sample.rows))):
        if sample.after_gap(later) and len(sample.rows[later]) == sample.width:
            above, below = sample.rows[top:later], sample.rows[later:]
            prose = sample.width == 1 and headers.is_title(above[0], below)
            prose = prose and not any(" " in row[0] for row in below)
            if sample.valued(later) and any(is_number(row[-1]) for row in above):
                break
            verdict = sample.judge(later)
            if verdict is Header.CERTAIN or prose or verdict is Header.LIKELY:
                if verdict is Header.CERTAIN or sample.separator != TAB or top:
                    return later
                _doubt_title(sample)
            break
    return top


def _doubt_title(sample: Sample) -> None:
    doubt = (
        f"{sample.place(0)}: {excerpt(sample.lines[0].text)} is read as an atom; "
        "if it is a title, pass over it with the option skip_rows"
    )
    sample.doubts += [doubt] * (doubt not in sample.doubts)


def _is_ragged_header(sample: Sample, at: int) -> bool:
    """Whether a row heads a table whose row labels have no name, or whose values are empty."""
    names = [cell for cell in sample.rows[at] if cell]
    if not headers.names_columns(names) or sample.after_gap(at + 1):
        return False
    if len(names) == sample.width + 1:
        return sample.lines[at + 1].text.endswith(sample.separator) and headers.is_plain(names)
    start = sample.lines[at].text[0]
    labelled = start == sample.separator or (start == '"' and sample.numbered(at + 1))
    return labelled and len(names) == sample.width - 1


def _check_titles(sample: Sample, top: int, announced: bool) -> None:
    """Refuse rows above the table that may be data with a mistake in it."""
    if not top:
        return
    announced = announced or sample.after_gap(top)
    below = sample.rows[top:]
    seen = {cell for row in below for cell in row}
    for at, row in enumerate(sample.rows[:top]):
        if not (headers.is_title(row, below) or (announced and not seen.issuperset(row))):
            problem = (
                f"the rows below have {sample.width} columns, but {excerpt(row)} has {len(row)}"
            )
            if sample.arity is not None and len(row) - sample.arity not in (0, 1):
                problem = wrong_width(row, sample.arity)
            raise DataError(
                f"{sample.place(at)}: {problem}; if it is a title, pass over it with the "
                f"option skip_rows={sample.lines[top].number - 1}"
            )
    if not announced or sample.judge(top) is not Header.CERTAIN:
        sample.doubts.append(
            f"{sample.place(0)}: {excerpt(sample.lines[0].text)} is taken for a title, so the "
            f"table starts on line {sample.lines[top].number}; the option skip_rows says where"
        )
