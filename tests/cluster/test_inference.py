import asyncio
import gc
import json
import socket
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from click.testing import CliRunner

from psllite import GroundingError, LimitError, Model, OptionError, PSLError, PSLWarning, Store
from psllite.cli import main
from psllite.cluster import connection, shards, worker
from psllite.grounding import memory

SMOKERS = Model("""
    2 [B]: Friend(A, B) & Smokes(A) -> Smokes(B) ^2
    1: Seen(A) -> Smokes(A) ^2
    0.5: !Smokes(A) ^2
""")


def people(count=30, hub=False):
    """Synthetic."""
    random, store = np.random.default_rng(0), Store()
    edges = {(0 if hub else a, b) for a, b in random.integers(count, size=(3 * count, 2)).tolist()}
    store.observe("Friend", sorted(edges))
    store.observe("Seen", {n: 0.6 + 0.4 * random.random() for n in range(0, count, 2)})
    store.target("Smokes", range(count))
    store.truth("Smokes", {n: n % 2 == 0 for n in range(count)})
    return store


def until(condition):
    end = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def assert_nothing_is_left(client):
    cluster = client.cluster
    until(lambda: not cluster.scheduler.tasks)
    until(lambda: not any(one.state.actors for one in cluster.workers.values()))


def test_the_answer_and_its_reasons_are_those_of_one_machine(client):
    alone, shared = (SMOKERS.infer(people(), tolerance=1e-7, cluster=one) for one in (None, client))
    assert (shared.status, shared.workers, shared.ground_rules) == (
        "optimal",
        3,
        alone.ground_rules,
    )
    assert shared.solution.values == pytest.approx(alone.solution.values, abs=1e-5)
    assert not shared.potentials.origins
    for ours, theirs in zip(shared.rule_summary(), alone.rule_summary(), strict=True):
        assert (ours.ground_rules, ours.violated) == (theirs.ground_rules, theirs.violated)
        assert (ours.cost, ours.share) == pytest.approx((theirs.cost, theirs.share), abs=1e-4)
    for atom in ("Smokes(3)", "Seen(4)"):
        ours, theirs = (result.explain(atom, depth=3) for result in (shared, alone))
        assert reasons(ours) == reasons(theirs) != []
    assert shared.evaluate()["Smokes"]["mse"] == pytest.approx(
        alone.evaluate()["Smokes"]["mse"], abs=1e-5
    )
    del shared
    gc.collect()
    assert_nothing_is_left(client)


def reasons(explanation):
    forces = (f for one in (explanation, *explanation.causes) for f in one.forces + one.uses)
    return sorted(
        (force.text, round(force.force, 2)) for force in forces if abs(force.force) > 0.01
    )


def test_hard_rules_and_sums_hold_and_a_conflict_is_fetched(client):
    store = Store()
    store.observe("Clash", [("a", "b")])
    store.target("Sits", [(exam, slot) for exam in "ab" for slot in "xy"])
    rules = "Sits(E, +S) = 1 .\nClash(A, B) & Sits(A, S) -> !Sits(B, S) .\n"
    model = Model(rules + "1: !Sits(E, 'x') ^2")
    result = model.infer(store, cluster=client, tolerance=0.01)
    assert (result.status, result.objective) == ("optimal", pytest.approx(0.5, abs=0.02))
    with pytest.warns(PSLWarning, match="cannot hold together"):
        result = Model(rules + "Sits(E, 'x') <= 0.2 .").infer(store, cluster=client)
    assert sorted(rule.rule for rule in result.conflict().ground_rules) == [0, 0, 1, 2, 2]


@pytest.mark.parametrize(
    "rule",
    [
        "Smokes(+A) <= 3 .",
        "1: Smokes(+A) = 3",
        "Smokes(+B) <= 0.5 + Seen(A) . {B: Friend(A, B)}",
        "Friend(A, +B) / |B| >= Smokes(A) .",
    ],
)
def test_each_sum_is_on_one_worker(client, rule):
    model = Model([*SMOKERS.rules, rule])
    alone, shared = (model.infer(people(12), tolerance=1e-3, cluster=one) for one in (None, client))
    assert (shared.status, shared.potentials.counts) == ("optimal", alone.potentials.counts)
    assert shared.objective == pytest.approx(alone.objective, rel=3e-3)
    assert not shared.potentials.origins


def test_a_hub_does_not_unbalance_the_shards(client):
    model = Model("1: Friend(A, B) & Friend(A, C) & Smokes(B) -> Smokes(C) ^2")
    store = people(60, hub=True)
    result = model.infer(store, cluster=client)
    rows = [sum(one.counts) for one in result.potentials.access._summaries]
    assert sum(rows) == len(model.ground(store))
    assert max(rows) < 1.15 * np.mean(rows)


@pytest.mark.parametrize("more", [[], ["Smokes('1') + Smokes('2') = 0.2 ."]])
def test_squared_rows_need_no_room_for_multipliers(client, monkeypatch, more):
    model = Model([*SMOKERS.rules, *more])
    monkeypatch.setattr(memory, "_ROW", 10**6)
    result = model.infer(people(), cluster=client, memory_limit="10MB")
    assert all(one.lean for one in result.potentials.access._summaries)
    monkeypatch.undo()
    assert result.objective == pytest.approx(model.infer(people()).objective, rel=2e-4)
    assert result.status == "optimal"


def test_two_runs_share_a_cluster_and_repeat_to_the_bit(client):
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda _: SMOKERS.infer(people(), cluster=client), range(2))
    assert one.solution.values.tobytes() == two.solution.values.tobytes()


def test_learning_follows_the_same_path(client):
    alone, shared = (SMOKERS.learn(people(12), steps=1, cluster=one) for one in (None, client))
    assert shared.history == pytest.approx(alone.history, rel=0.02)
    assert shared.history[-1] < shared.history[0]
    for ours, theirs in zip(shared.rules, alone.rules, strict=True):
        assert ours.weight == pytest.approx(theirs.weight, rel=0.05)
    assert dict(shared.rules[0].weights) == pytest.approx(dict(alone.rules[0].weights), rel=0.1)


def test_the_search_tries_the_same_weights(client):
    alone, shared = (
        SMOKERS.learn(people(8), method="search", steps=4, cluster=one) for one in (None, client)
    )
    assert shared.history == pytest.approx(alone.history, rel=1e-2)
    assert shared.history[-1] < shared.history[0]


def test_what_cannot_run_there_is_refused_by_name(client):
    for wrong, name in (({"solver": "osqp"}, "osqp"), ({"unlisted": "add"}, "unlisted")):
        with pytest.raises(OptionError, match=name):
            SMOKERS.infer(people(), cluster=client, **wrong)
    with pytest.raises(OptionError, match="perceptron"):
        SMOKERS.learn(people(), cluster=client, method="perceptron")
    for wrong in (0, 2.5, True):
        with pytest.raises(OptionError):
            SMOKERS.infer(people(), cluster=wrong)
    result = SMOKERS.infer(people(), cluster=client, tolerance=0.1)
    for ask in (result.update, result.round, lambda: result.potentials.matrix):
        with pytest.raises(OptionError, match="cannot run on a cluster"):
            ask()
    result.close()
    with pytest.raises(OptionError, match="closed"):
        result.rule_summary()


def test_errors_and_ctrl_c_leave_nothing_behind(client):
    gc.collect()
    store = people()
    store.observe("Friend", [(1, 99)])
    with pytest.raises(GroundingError, match=r"Smokes\('99'\)"):
        SMOKERS.infer(store, cluster=client)
    with pytest.raises(LimitError, match="on the worker tcp:"):
        SMOKERS.infer(people(), cluster=client, memory_limit=1000)

    def interrupt(what, *_):
        if what.startswith("solving"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        SMOKERS.infer(people(), cluster=client, progress=interrupt)
    assert_nothing_is_left(client)


def remove(client, address):
    """As the scheduler does when a worker's connection drops."""
    scheduler = client.cluster.scheduler
    client.sync(scheduler.remove_worker, address, stimulus_id="test")


def test_lost_workers_change_no_bit(own_client, monkeypatch):
    monkeypatch.setattr(shards, "_REPLACEMENT_SECONDS", 0.01)
    expected = SMOKERS.infer(people(), cluster=own_client).solution.values
    left, stages = connection.workers_of(own_client), ["grounding", "solving"]

    def lose(what, *_):
        if stages and what.startswith(stages[0]) and own_client.cluster.scheduler.tasks:
            stages.pop(0)
            remove(own_client, left.pop(0))

    with pytest.warns(PSLWarning, match="was lost"):
        result = SMOKERS.infer(people(), cluster=own_client, progress=lose)
    assert not stages
    assert result.solution.values.tobytes() == expected.tobytes()
    remove(own_client, left.pop())
    with pytest.raises(PSLError, match="has no workers"):
        connection.workers_of(own_client, seconds=0)


def test_a_worker_lost_after_the_run_changes_no_explanation(own_client, monkeypatch):
    monkeypatch.setattr(shards, "_REPLACEMENT_SECONDS", 0.01)
    result = SMOKERS.infer(people(), cluster=own_client)
    before = str(result.explain("Smokes(3)", depth=2))
    remove(own_client, connection.workers_of(own_client)[0])
    with pytest.warns(PSLWarning, match="was lost"):
        assert str(result.explain("Smokes(3)", depth=2)) == before


def test_a_shard_that_ends_every_worker_is_taken_for_a_lack_of_memory(own_client, monkeypatch):
    monkeypatch.setattr(shards, "_REPLACEMENT_SECONDS", 0.01)
    monkeypatch.setattr(shards, "_MOST_LOSSES", 1)
    ground = worker.ShardActor.ground

    def fatal(self, job, number, *counts):
        if number == 0:
            remove(own_client, self._worker.address)
        return ground(self, job, number, *counts)

    monkeypatch.setattr(worker.ShardActor, "ground", fatal)
    with pytest.warns(PSLWarning), pytest.raises(PSLError, match="ran out of memory"):
        SMOKERS.infer(people(), cluster=own_client)


def test_a_lost_scheduler_is_named(own_client):
    def lose(what, *_):
        if what.startswith("solving"):
            own_client.sync(own_client.cluster.scheduler.close)

    with pytest.raises(PSLError, match=r"scheduler is lost|has no workers"):
        SMOKERS.infer(people(), cluster=own_client, progress=lose)


def test_a_frozen_scheduler_is_named(own_client, monkeypatch):
    async def never(**_):
        await asyncio.Event().wait()

    def freeze(what, *_):
        if what.startswith("solving"):
            own_client.cluster.scheduler.handlers.update(proxy=never, ncores=never)

    monkeypatch.setattr(connection, "SILENCE", 0.5)
    monkeypatch.setattr(shards, "_POLLS_A_PING", 1)
    with pytest.raises(PSLError, match="scheduler is lost: it does not answer"):
        SMOKERS.infer(people(), cluster=own_client, progress=freeze)


def test_another_version_on_a_worker_is_refused(client, monkeypatch):
    def probe():
        import threading

        return "psllite 1" if threading.current_thread() is threading.main_thread() else "psllite 2"

    monkeypatch.setattr(shards, "version_probe", lambda: probe)
    with pytest.raises(PSLError, match="has psllite 2, and this process has psllite 1"):
        SMOKERS.infer(people(), cluster=client)


def test_a_wrong_address_is_named(monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "tcp://"):
            with pytest.raises(PSLError, match="no Dask scheduler answers"):
                SMOKERS.infer(people(), cluster=address)


def test_a_wrong_address_loses_its_password():
    with pytest.raises(PSLError, match=r"answers at tcp://127\.0\.0\.1:1 ") as caught:
        SMOKERS.infer(people(), cluster="tcp://user:hunter2@127.0.0.1:1")
    assert "hunter2" not in str(caught.value)


def test_the_command_takes_an_address(client):
    files = "models/smokers/smokers.psl", "--data", "models/smokers/data"
    ran = CliRunner().invoke(
        main, ["infer", *files, "--cluster", client.scheduler.address, "--json"]
    )
    answer = json.loads(ran.stdout)
    assert (ran.exit_code, answer["status"], answer["workers"]) == (0, "optimal", 3)


def test_local_workers_use_loopback_alone_and_admit_no_one_else():
    hosts, listening = set(), [True]

    def note(event, arguments):
        if (
            listening
            and event in ("socket.bind", "socket.connect")
            and isinstance(arguments[1], tuple)
        ):
            hosts.add(arguments[1][0])

    sys.addaudithook(note)
    with ExitStack() as closing:
        closing.callback(listening.clear)
        client = connection.connect("1", closing)
        assert [address[:16] for address in connection.workers_of(client)] == ["tls://127.0.0.1:"]
        for address in (client.scheduler.address, *connection.workers_of(client)):
            without_key = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            without_key.check_hostname, without_key.verify_mode = False, ssl.CERT_NONE
            place = "127.0.0.1", int(address.rpartition(":")[2])
            stranger = without_key.wrap_socket(socket.create_connection(place, 10))
            with stranger, pytest.raises((ssl.SSLError, ConnectionError)):
                stranger.recv(1)
    assert hosts == {"127.0.0.1"}
