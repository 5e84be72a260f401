"""CPU seconds to load synthetic rows, in one call and in batches: python -m benchmarks.loading"""

import time

import numpy as np

from psllite import Store

_BATCH = 500


def seconds(rows, step: int) -> float:
    store, began = Store(), time.process_time()
    for start in range(0, len(rows), step):
        store.observe("Link", rows[start : start + step])
    return time.process_time() - began


def main() -> None:
    random = np.random.default_rng(0)
    for size in (50_000, 500_000):
        pairs = np.column_stack(np.divmod(random.permutation(10 * size)[:size], 1000))
        texts = [(f"u{a}", f"v{b}") for a, b in pairs.tolist()]
        for name, rows in (("integer array", pairs), ("tuples of text", texts)):
            once, batched = seconds(rows, size), seconds(rows, _BATCH)
            print(f"{size:,} rows, {name}: {once:.3f} at once, {batched:.3f} in batches")
    for size in (100_000, 1_000_000):
        rows = random.permutation(3 * size).reshape(size, 3)
        print(f"{size:,} rows of distinct integer ids: {seconds(rows, size):.3f}")


if __name__ == "__main__":
    main()
