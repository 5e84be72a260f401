"""Test accuracy of `models/citations`, as the mean over seeds.

python -m benchmarks.neural GRAPH.npz... [--seeds 5]
"""

import argparse
import runpy
import time
from pathlib import Path

import numpy as np

from psllite._util.display import text_table

_EXAMPLE = Path(__file__).parents[1] / "models" / "citations" / "train.py"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    classify, table = runpy.run_path(str(_EXAMPLE))["classify"], []
    for path in options.graphs:
        with np.load(path) as archive:
            data = dict(archive)
        began, test = time.process_time(), data["test"]
        found = np.array([classify(data, seed, 150) for seed in range(options.seeds)])
        scores = 100 * (found[..., test] == data["labels"][test]).mean(axis=2)
        cells = [f"{each.mean():.1f} ± {each.std():.1f}" for each in scores.T]
        table.append([path.stem, *cells, (time.process_time() - began) / options.seeds])
    print(text_table(["graph", "the layer", "with known labels", "CPU seconds"], table))
