"""Write the synthetic logs beside this file: python models/routing/generate.py"""

import json
from pathlib import Path

import numpy as np

GROUPS = ("law", "maths")
# Price, and skill in each group. "mirror" resells the answers of "small".
MODELS = {
    "small": (0.0001, (0.8, 0.0)),
    "sums": (0.0003, (-0.6, 1.6)),
    "large": (0.003, (2.2, 2.0)),
}


def question(name: str, rng: np.random.Generator) -> dict:
    group, difficulty = int(rng.integers(len(GROUPS))), rng.normal()
    gold, *wrong = rng.permutation(list("ABCD")).tolist()
    experts = {}
    for model, (price, skills) in MODELS.items():
        odds = skills[group] - difficulty + rng.normal(0, 1.2)
        right = rng.logistic() < odds
        experts[model] = {
            "answer": gold if right else wrong[rng.choice(3, p=[0.6, 0.2, 0.2])],
            "cost": round(price * rng.uniform(0.7, 1.3), 6),
            "confidence": round(1 / (1 + np.exp(-odds - 1.5)), 2),  # too sure of itself
        }
    experts["mirror"] = {**experts["small"], "cost": 0.0002}
    return {"id": name, "group": GROUPS[group], "gold": gold, "experts": experts}


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for part, count in ("train", 300), ("test", 150):
        lines = (question(f"{part}-{number}", generator) for number in range(count))
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        Path(__file__).with_name(f"{part}.jsonl").write_text(text, encoding="utf-8")
