"""What counts towards the memory limit. benchmarks/memory.py measures the true peaks."""

import numpy as np
import pytest

from psllite import LimitError, Model, Store
from psllite._util import memory
from psllite._util.memory import limit_in_bytes
from psllite.relational.plans import plan
from tests.relational.test_joins import scan_of
from tests.stores import store_of

pytestmark = pytest.mark.filterwarnings("ignore::psllite.PSLWarning")


def test_sizes_are_decimal_unless_they_say_binary():
    sizes = "4GB", "4 GiB", "1.5mib", "2k", 300
    assert list(map(limit_in_bytes, sizes)) == [4e9, 2**32, 1.5 * 2**20, 2000, 300]


def test_atoms_count():
    store = Store()
    store.declare("On", 2)
    store.target("On", np.indices((300, 300)).reshape(2, -1).T)
    with pytest.raises(LimitError, match=r"atoms alone .* On has 90,000"):
        Model("1: On(A, B) = 0.5").ground(store, memory_limit="10MB")


def test_weight_tables_count():
    store = store_of(targets={"On": range(300)})
    assert len(Model("1: On(A) + On(B) <= 1").ground(store, memory_limit="6MB")) == 90_000
    with pytest.raises(LimitError):
        Model("1 [A, B]: On(A) + On(B) <= 1").ground(store, memory_limit="6MB")


def test_an_update_counts_the_rows_that_it_keeps():
    first, *others = (f"1: On(A) + On(B) <= 1.{i} ^2" for i in range(8))
    result = Model(first).infer(
        store_of(targets={"On": range(100)}), memory_limit="2MB", lazy="never"
    )
    result = result.update(add_rules=others.pop())
    with pytest.raises(LimitError):
        for rule in others:
            result = result.update(add_rules=rule)


def test_an_update_is_refused_by_its_estimate():
    store = store_of({"Load": [(n, 0.5) for n in range(2000)]}, {"On": [0]})
    store.observe("Other", range(20_000))  # so that the edit has few of the constants
    result = Model("1: On(A) + Load(B) <= 1 ^2").infer(store, memory_limit="5MB", lazy="never")
    with pytest.raises(LimitError, match=r"would need about .* about 1,600,000 ground rules"):
        result.update(target={"On": range(1, 801)})


def test_chunks_are_even_where_the_first_table_is_not():
    members = [(n, 0 if n < 100 else n) for n in range(1000)]
    whole = plan([scan_of(names, members)[0] for names in ("AG", "BG")])
    marks = np.repeat(np.arange(1000), [100] * 100 + [1] * 900)
    sizes = [chunk.size for chunk in whole.chunks(1000, marks)]
    assert sum(sizes) == pytest.approx(10_900)
    assert max(sizes) < 1100


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/\n", {"memory.max": "5000"}),
        ("0::/jobs/7\n", {"jobs/memory.max": "5000", "jobs/7/memory.max": "max"}),
        ("0::/jobs/7\n", {"jobs/memory.max": "9000", "jobs/7/memory.max": "5000"}),
        ("4:memory:/docker/a1\n0::/\n", {"memory/memory.limit_in_bytes": "5000"}),
        ("2:cpu:/x\n4:cpu,memory:/a/b\n", {"memory/a/memory.limit_in_bytes": "5000"}),
    ],
)
def test_the_default_limit_is_the_tightest_of_the_control_groups(monkeypatch, groups, limits):
    files = {f"/sys/fs/cgroup/{name}": f"{text}\n" for name, text in limits.items()}
    files["/proc/self/cgroup"] = groups

    monkeypatch.setattr(memory, "_read", lambda path: files.get(path, "no such file"))
    monkeypatch.setattr(memory, "_machine_memory", memory._machine_memory.__wrapped__)
    assert limit_in_bytes(None) == 4000
