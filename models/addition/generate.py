"""Synthetic digits of seven segments, for train.py: python generate.py DIGITS.npz"""

import sys

import numpy as np

SEGMENTS = {
    "02356789": np.s_[5:8, 8:20],
    "2345689": np.s_[13:16, 8:20],
    "0235689": np.s_[21:24, 8:20],
    "045689": np.s_[5:16, 8:11],
    "01234789": np.s_[5:16, 17:20],
    "0268": np.s_[13:24, 8:11],
    "013456789": np.s_[13:24, 17:20],
}

shapes = np.zeros((10, 28, 28))
for digits, segment in SEGMENTS.items():
    for digit in digits:
        shapes[int(digit)][segment] = 200
random, arrays = np.random.default_rng(0), {}
for name, size in ("train", 1200), ("test", 200):
    labels = random.integers(0, 10, size)
    images = random.normal(shapes[labels], 50).clip(0, 255).astype(np.uint8)
    arrays |= {f"{name}_images": images, f"{name}_labels": labels}
np.savez(sys.argv[1], **arrays)
