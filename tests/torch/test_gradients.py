"""Random programs: values against `Model.infer`, and gradients against finite differences."""

import numpy as np
import pytest
import torch

from psllite import DataError, Model, Store
from psllite.torch import Layer

pytestmark = pytest.mark.filterwarnings("ignore::psllite.PSLWarning")

SOFT = [
    ": Hint(X, C) -> Label(X, C)",
    ": Link(X, Y) & Label(X, C) -> Label(Y, C)",
    ": Link(X, Y) & Hint(X, C) & Gate(Y) -> Label(Y, C)",
    ": Link(X, Y) & Label(X, C) & !Hint(Y, C) -> !Label(Y, C)",
    " [C] {'a': 2.5}: Label(X, C) = Hint(X, C)",
    " * Gate(X): Label(X, C) = 0.9",
    " * Gate(X) * Hint(X, C) [X]: Label(X, C) <= 0.1",
    ": Label(X, +C) <= 2 * Gate(X)",
    ": Label(+X, C) / |X| = Hint(+Y, C) / |Y|",
    ": Gate(X) -> Hint(X, 'a')",
]
HARD = [
    "",
    "Label(X, +C) = 1 .",
    "Label(X, +C) <= Gate(X) .",
    "Label(X, +C) = Gate(X) + 0.5 .\nLabel(X, 'a') <= Hint(X, 'a') .",
    "Link(X, Y) & Label(X, C) -> Label(Y, C) .",
    "Hint(X, C) & Gate(X) -> Label(X, C) .",
]
ATOMS = [(node, label) for node in "wxyz" for label in "abc"]


def program(seed, linear):
    random = np.random.default_rng(seed)
    rules = ["0.4: Label(X, C) = 0.5 * Hint(X, C) ^2", "frozen 0.3: Gate(X) -> Label(X, 'b') ^2"]
    for index in random.permutation(len(SOFT))[:4]:
        power = "" if linear and random.random() < 0.6 else " ^2"
        rules.append(f"{random.uniform(0.3, 3):.3f}{SOFT[index]}{power}")
    return Model("\n".join([*rules, HARD[seed % len(HARD)]])), random


def store_of(hints, gates):
    store = Store()
    store.observe("Hint", dict(zip(ATOMS, hints.tolist(), strict=True)))
    store.observe("Gate", dict(zip("wxyz", gates.tolist(), strict=True)))
    store.observe("Link", [("w", "x", 1), ("x", "y", 0.9), ("y", "z", 1), ("z", "x", 0.8)])
    store.target("Label", ATOMS)
    return store


def layer_of(model, **options):
    """The store's own values settle many rules, and must not matter."""
    store = store_of(np.arange(12) % 2, np.array([0, 1, 1, 0]))
    return Layer(model, store, ["Hint", "Gate"], learn_weights=True, **options).double()


def inputs(random):
    return [torch.tensor(random.uniform(0.05, 0.95, (2, size))) for size in (12, 4)]


@pytest.mark.parametrize("seed", range(6))
def test_values_and_energy_are_those_of_inference(seed):
    model, random = program(seed, linear=False)
    layer, (hints, gates) = layer_of(model, tolerance=1e-8), inputs(random)
    values, energies = layer(Hint=hints, Gate=gates)["Label"], layer.energy(Hint=hints, Gate=gates)
    for item in range(2):
        store = store_of(hints[item], gates[item])
        result = model.infer(store, tolerance=1e-8)
        assert values[item].tolist() == pytest.approx(result["Label"].to_numpy(), abs=1e-4)
        # Inference leaves out the ground rules that have no target; the energy does not.
        weight = sum(rule.weight for rule in model.rules if "-> Hint" in str(rule))
        apart = weight * (gates[item] - hints[item, ::3]).relu().square().sum().item()
        assert energies[item].item() == pytest.approx(result.objective + apart, rel=1e-5)
        assert layer.result(item).objective == pytest.approx(result.objective, rel=1e-5)


@pytest.mark.parametrize("linear", [False, True], ids=["squared", "linear"])
@pytest.mark.parametrize("seed", range(12))
def test_gradients_match_finite_differences(seed, linear):
    model, random = program(seed, linear)
    layer = layer_of(model, tolerance=1e-9)
    point = [*(each.requires_grad_() for each in inputs(random)), layer.log_weights]
    mix = torch.tensor(random.normal(size=(2, 12)))

    def loss():
        values = layer(Hint=point[0], Gate=point[1])
        energy = layer.energy(values, Hint=point[0], Gate=point[1])
        return (values["Label"] * mix).sum() + 0.1 * energy.sum()

    for tensor, gradient in zip(point, torch.autograd.grad(loss(), point), strict=True):
        step = 1e-4 * torch.tensor(random.normal(size=tensor.shape))
        with torch.no_grad():
            tensor += step
            above = loss()
            tensor -= 2 * step
            below = loss()
            tensor += step
        assert 2 * (gradient * step).sum().item() == pytest.approx(
            (above - below).item(), rel=0.005, abs=2e-7
        )


@pytest.mark.parametrize("seed", range(3))
def test_less_smoothing_comes_nearer_to_the_linear_optimum(seed):
    model, random = program(seed, linear=True)
    hints, gates = (each[0] for each in inputs(random))
    exact = model.infer(store_of(hints, gates), tolerance=1e-7)["Label"].to_numpy()
    values = layer_of(model, smoothing=0.003)(Hint=hints, Gate=gates)["Label"]
    assert values.tolist() == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_a_hard_rule_in_other_units_binds_beside_a_plain_one(unit):
    store = Store()
    store.observe("Hint", ["a", "b", "c"])
    store.observe("Costly", ["a", "b"])
    store.target("X", ["a", "b", "c"])
    budget = f"{unit:.9f} * X(+I) <= {unit / 2:.10f} . {{I: Costly(I)}}"
    layer = Layer(Model(["1: X(I) = Hint(I) ^2", "X(I) <= 0.6 .", budget]), store, inputs="Hint")
    hints = torch.tensor([0.7, 0.5, 0.9], dtype=torch.float64)
    found = torch.autograd.functional.jacobian(lambda hint: layer(Hint=hint)["X"], hints)
    expected = [[0.5, -0.5, 0], [-0.5, 0.5, 0], [0, 0, 0]]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_inputs_that_break_a_hard_rule_in_small_units_are_refused():
    store = Store()
    store.observe("Hint", ["a"])
    store.target("X", ["a"])
    model = Model(["1: X(I) = Hint(I) ^2", "0.000002 * Hint(I) <= 0.000001 ."])
    layer = Layer(model, store, inputs="Hint")
    assert layer(Hint=torch.tensor([0.5]))["X"].item() == pytest.approx(0.5, abs=1e-3)
    with pytest.raises(DataError, match="break the hard rule"):
        layer(Hint=torch.tensor([0.9]))
