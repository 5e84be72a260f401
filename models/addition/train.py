"""Learn to read digits from the sums of pairs alone: python train.py MNIST.npz"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import nn

import psllite
from psllite.torch import Layer

BATCH, SHIFT = 32, 2


def rules() -> Layer:
    store = psllite.Store()
    store.observe("First", range(10))
    store.observe("Second", range(10))
    store.target("Joint", [(x, y, x + y) for x, y in product(range(10), repeat=2)])
    store.target("Sum", range(19))
    model = psllite.Model.from_file(Path(__file__).with_name("addition.psl"))
    return Layer(model, store, inputs=["First", "Second"], outputs=["Sum"], tolerance=1e-3)


def reader() -> nn.Module:
    """A small convolutional network, from an image to each digit's probability."""
    layers: list[nn.Module] = []
    for before, after in (1, 8), (8, 24):
        layers += [nn.Conv2d(before, after, 5), nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
    layers += [nn.Flatten(), nn.Linear(24 * 4 * 4, 96), nn.ReLU(), nn.Linear(96, 10), nn.Softmax(1)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def paired(images: np.ndarray, digits: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """Images two by two, and their sums. No digit's label leaves this function."""
    size = len(images) // 2 * 2
    pairs = torch.tensor(images[:size] / 255, dtype=torch.float32).view(-1, 2, 28, 28)
    return pairs, torch.tensor(digits[:size].astype(int)).view(-1, 2).sum(dim=1)


def sums(network: nn.Module, layer: Layer, pairs: torch.Tensor) -> torch.Tensor:
    digits = network(pairs.reshape(-1, 1, 28, 28)).view(-1, 2, 10)
    return layer(First=digits[:, 0], Second=digits[:, 1])["Sum"]


def train(pairs: torch.Tensor, totals: torch.Tensor, layer: Layer, epochs: int) -> nn.Module:
    network = reader()
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(pairs)).split(BATCH)]
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=len(batches))
    for batch in batches:
        moved = pairs[batch].roll(torch.randint(-SHIFT, SHIFT + 1, (2,)).tolist(), dims=(2, 3))
        loss = nn.functional.nll_loss((sums(network, layer, moved) + 0.01).log(), totals[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def accuracy(network: nn.Module, layer: Layer, pairs: torch.Tensor, totals: torch.Tensor) -> float:
    chosen = torch.cat([sums(network, layer, some).argmax(dim=1) for some in pairs.split(250)])
    return (chosen == totals).float().mean().item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=2500)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--validate", action="store_true", help="score unused training pairs")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    with np.load(options.data) as data:
        known, test = (paired(data[f"{s}_images"], data[f"{s}_labels"]) for s in ("train", "test"))
    layer = rules()
    network = train(*(each[: options.pairs] for each in known), layer, options.epochs)
    name, scored = "test", test
    if options.validate:
        name, scored = "validation", (known[0][options.pairs :], known[1][options.pairs :])
    print(f"{accuracy(network, layer, *scored):.1%} of {len(scored[1]):,} {name} sums are right")
