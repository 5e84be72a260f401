"""`link` and its command, on synthetic tables of several shapes."""

import json
import random
import runpy
from itertools import accumulate

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

from psllite import DataError, Model, OptionError, records
from psllite._util.bundled import bundled
from psllite.cli.group import main
from psllite.records.vectors import Vectors, feature_counts

GENERATOR = runpy.run_path(str(bundled("models") / "dedupe" / "generate.py"))
FEW = pd.DataFrame(
    [
        (1, "Martha Lee", "1990-03-12", "Oslo"),
        (2, "Marhta Lee", "12 March 1990", "Oslo"),
        (3, "Mark Quinn", "1971-11-30", "Oslo"),
        (4, "Ada King", "1985-07-01", "Bergen"),
    ],
    columns=["id", "name", "born", "town"],
)


def people(size, most, seed=0):
    rows = GENERATOR["generate"](size, most, seed)
    table = pd.DataFrame(rows, columns=["id", *GENERATOR["COLUMNS"], "person"])
    return table.drop(columns="person"), table[["id", "person"]]


def goods(size, shared, seed=0):
    """Two catalogues with other columns. Goods come in families that differ in their codes."""
    chance, things = random.Random(seed), []
    words = ["".join(chance.choices("abcdefghiklmnoprstu", k=6)) for _ in range(400)]
    weights = list(accumulate(1 / (n + 5) for n in range(400)))
    while len(things) < 2 * size:
        name, series = chance.choices(words, cum_weights=weights, k=5), chance.randrange(10, 99)
        for _ in range(chance.choice([1, 1, 2, 3])):
            things.append((name, f"x{series}{chance.randrange(100, 999)}", chance.uniform(9, 900)))
    chance.shuffle(things)

    def listed(thing):
        name, code, price = thing
        kept = [word for word in name if chance.random() < 0.85]
        return " ".join([*kept, code]), f"{price * chance.uniform(0.9, 1.1):.2f}"

    sides = things[:size], things[:shared] + things[size : 2 * size - shared]
    names = ["title", "price"], ["Product name", "cost"]
    return [
        pd.DataFrame(map(listed, side), columns=own).reset_index(names="id")
        for side, own in zip(sides, names, strict=True)
    ]


def f1(linkage, shared):
    links = linkage.links
    return 2 * ((links.left == links.right) & (links.left < shared)).sum() / (len(links) + shared)


def run(*arguments):
    return CliRunner().invoke(main, ["link", *map(str, arguments)])


@pytest.fixture(scope="module")
def catalogues():
    return goods(200, 150)


@pytest.mark.parametrize("most", [2, 10, 60], ids=["pairs", "clusters", "large clusters"])
def test_one_table(most):
    table, truth = people(700, most)
    assert records.scores(records.link(table).clusters, truth)["pairwise_f1"] > 0.93


def test_a_table_without_duplicates_gets_next_to_none():
    assert records.link(people(700, 1)[0]).clusters.cluster.nunique() >= 698


@pytest.mark.parametrize("one_to_one", [True, False])
@pytest.mark.parametrize(("shared", "least"), [(380, 0.97), (40, 0.85)])
def test_two_tables_with_other_columns(one_to_one, shared, least):
    linkage = records.link(*goods(400, shared), one_to_one=one_to_one)
    assert f1(linkage, shared) > least
    assert "title ~ Product name" in linkage.summary()["fields"]


def films(size, shared, seed=0):
    """Two lists of films. Those of one director look alike, and only ``shared`` are in both."""
    chance = random.Random(seed)

    def words(count):
        return ["".join(chance.choices("abcdefghiklmnoprstu", k=6)) for _ in range(count)]

    vocabulary, names = words(900), words(2 * size // 3)
    directors = [f"{a} {b}" for a, b in zip(names[::2], names[1::2], strict=False)]
    rows = [
        (
            " ".join(chance.choices(vocabulary, k=2)),
            chance.choice(directors),
            chance.randrange(1950, 2000),
        )
        for _ in range(2 * size)
    ]
    sides = rows[:size], rows[:shared] + rows[size + shared :]
    columns = ["title", "director", "year"]
    return [pd.DataFrame(side, columns=columns).reset_index(names="id") for side in sides]


def test_lookalikes_do_not_pass_for_the_few_partners():
    linkage = records.link(*films(900, 25))
    assert f1(linkage, 25) > 0.9
    found = (
        linkage.model.marginals(linkage.store)["Pair"]
        .to_numpy()
        .reshape(len(linkage.pairs), -1)[:, 0]
    )
    assert found == pytest.approx(linkage.pairs.probability, abs=1e-6)
    why = linkage.explain(0, 0)
    assert why.joined and why.prior + sum(field.log_odds for field in why.fields) > 0


def test_columns_that_the_other_table_lacks_hide_no_partner():
    left, right = films(300, 100)
    chance = random.Random(1)
    notes = [
        " ".join("".join(chance.choices("aeiouxyz", k=7)) for _ in range(20)) for _ in range(600)
    ]
    assert (
        f1(records.link(left.assign(plot=notes[:300]), right.assign(url=notes[300:])), 100) > 0.95
    )


def made_up(chance, words=1):
    return " ".join("".join(chance.choices("abcdefghiklmnoprstu", k=7)) for _ in range(words))


def households(count, sizes):
    """People who share a surname, a street and a town with those they live with."""
    chance, rows = random.Random(0), []
    for _ in range(count):
        shared = [made_up(chance, words) for words in (1, 2, 1)]
        rows += [[made_up(chance), made_up(chance), *shared] for _ in range(chance.choice(sizes))]
    return pd.DataFrame(rows, columns=["name", "born", "surname", "street", "town"])


def f1_with_copies(table, counts, changed):
    """Of one table in which each row has some copies, as ``changed`` makes them."""
    chance, rows, things = random.Random(1), [], []
    for thing, row in enumerate(table.to_dict("records")):
        own = [row, *(changed(row, chance) for _ in range(chance.choice(counts)))]
        rows += own
        things += [thing] * len(own)
    found = records.link(pd.DataFrame(rows)).clusters
    return records.scores(found, found.assign(cluster=things))["pairwise_f1"]


def mistyped(row, chance):
    return {name: text[:-1] if chance.random() < 0.15 else text for name, text in row.items()}


@pytest.mark.parametrize("counts", [[0] * 9 + [1], [0] * 20 + [1, 2, 3]], ids=["pairs", "clusters"])
def test_relatives_do_not_pass_for_duplicates(counts):
    assert f1_with_copies(households(400, [1, 2, 3]), counts, mistyped) > 0.95


def test_people_who_moved_do_not_pass_for_lookalikes():
    def moved(row, chance):
        address = {"street": made_up(chance, 2), "town": made_up(chance)}
        return mistyped(row, chance) | (address if chance.random() < 0.3 else {})

    assert f1_with_copies(households(600, [1]), [0, 1], moved) > 0.95


@pytest.mark.parametrize("copied", [1, 2, 3, 6])
def test_columns_that_never_agree_hide_no_partner(copied):
    def noted(row, chance):
        return mistyped(row, chance) | {"note": made_up(chance, 4), "ref": made_up(chance)}

    chance = random.Random(2)
    table = pd.DataFrame(noted(row, chance) for row in households(600, [1]).to_dict("records"))
    assert f1_with_copies(table, [1] * copied + [0] * 12, noted) > 0.95


def test_an_amount_is_read_in_any_spelling(catalogues):
    def levels(marks):
        spelling = str.maketrans(",.", marks)
        left, right = (
            side.assign(
                **{name: [f"{10 * float(v):,.2f} €".translate(spelling) for v in side[name]]}
            )
            for side, name in zip(catalogues, ("price", "cost"), strict=True)
        )
        return records.link(left, right).summary()["fields"]["price ~ cost"]

    assert "within 5%" in levels(",.")
    assert levels(",.") == levels(".,") == levels(" ,")


def test_a_comparison_serves_columns_that_are_compared_as_one():
    left = people(200, 1)[0]
    right = left.drop(columns=["first_name", "surname"])
    right["name"] = left.first_name + " " + left.surname
    found = records.link(left, right, compare={"name": lambda a, b: a[0] == b[0]}).summary()
    assert set(found["fields"]["first_name + surname ~ name"]) == {"True", "False"}


def test_columns_that_repeat_the_town_do_not_make_one_person_of_it():
    table, truth = people(600, 4)
    for name in ("latitude", "longitude", "county", "code"):
        table[name] = [town and made_up(random.Random(name + town)) for town in table.birth_place]
    found = records.link(table)
    assert records.scores(found.clusters, truth)["pairwise_f1"] > 0.95
    assert list(found.summary()["fields"]) == list(GENERATOR["COLUMNS"])
    assert records.link(table, model=found.model).clusters.equals(found.clusters)
    assert "county" in records.link(table, compare={"county": records.exact()}).summary()["fields"]


def test_titles_form_small_clusters():
    def shortened(row, chance):
        kept = [word for word in row["title"].split() if chance.random() < 0.85 or word[0] == "x"]
        return row | {"title": " ".join(kept)}

    table = goods(400, 0)[0].drop(columns="id")
    assert f1_with_copies(table, [0, 0, 0, 0, 1, 1, 2], shortened) > 0.9


def test_a_catalogue_links_to_several_faulty_copies():
    left = goods(300, 300)[0]
    chance, copies = random.Random(0), []
    for number, title, price in left[:150].itertuples(index=False):
        for copy in range(chance.choice([1, 2, 3])):
            kept = [word for word in title.split() if chance.random() < 0.9 or word[0] == "x"]
            copies.append((1000 * copy + number, " ".join(kept), chance.choice([price, None])))
    links = records.link(left, pd.DataFrame(copies, columns=left.columns)).links
    assert 2 * (links.left == links.right % 1000).sum() / (len(links) + len(copies)) > 0.95


def test_a_record_gets_several_partners_unless_that_is_ruled_out(catalogues):
    left, right = catalogues
    doubled = pd.concat([right, right[:80].assign(id=right.id[:80] + 1000)])
    links = records.link(left, doubled).links
    assert (links.left == links.right % 1000).sum() > 0.95 * 230
    assert records.link(left, doubled, one_to_one=True).links.left.is_unique


@pytest.mark.parametrize("tables", ["one", "two"])
def test_the_model_and_store_give_the_same_probabilities(tables, catalogues):
    linkage = records.link(*(catalogues if tables == "two" else [people(150, 5)[0]]))
    found = (
        linkage.model.marginals(linkage.store)["Pair"]
        .to_numpy()
        .reshape(len(linkage.pairs), -1)[:, 0]
    )
    assert found == pytest.approx(linkage.pairs.probability, abs=1e-6)
    assert all(
        sum(row.values()) == pytest.approx(1, abs=1e-3) for row in linkage.model.table(0).values()
    )


def test_a_saved_model_links_new_records(tmp_path, catalogues):
    linkage = records.link(*catalogues, one_to_one=True)
    linkage.model.save(tmp_path / "goods.psl")
    assert records.link(*catalogues, model=tmp_path / "goods.psl").links.equals(linkage.links)
    assert f1(records.link(*goods(40, 30, seed=1), model=tmp_path / "goods.psl"), 30) > 0.9
    with pytest.raises(DataError, match="compares 'cost'"):
        records.link(catalogues[0], catalogues[1].drop(columns="cost"), model=linkage.model)
    with pytest.raises(OptionError, match="other levels for title"):
        records.link(*catalogues, model=linkage.model, compare={"title": records.text()})
    with pytest.raises(OptionError, match="lacks the rules"):
        records.link(*catalogues, model=Model("1: !Pair(A, B, 'same')"))


def test_a_column_may_have_the_marks_of_a_field_in_its_name():
    table = FEW.rename(columns={"born": "born ~ about", "town": "town + country"})
    assert records.link(table, model=records.link(table).model).summary()["clusters"] == 3
    with pytest.raises(DataError, match="rename"):
        records.link(FEW.rename(columns={"town": "(margin)"}))


def test_rules_comparisons_blocks_and_known_pairs():
    def clusters(**options):
        return records.link(FEW, **options).clusters.cluster.tolist()

    assert clusters() == [0, 0, 1, 2]
    rule = "Left(A, 'name', N) & Right(B, 'name', M) & N != M -> !Pair(A, B, 'same') ."
    assert clusters(rules=rule) == [0, 1, 2, 3]
    assert clusters(rules=[rule]) == [0, 1, 2, 3]
    assert clusters(same=[(4, 3)], different=[(1, 2)]) == [0, 1, 2, 2]
    initial = {"name": lambda a, b: "initial" if a[0] == b[0] else None, "born": None}
    rule = "Agree(A, B, 'name', 'initial') -> Pair(A, B, 'same') ."
    assert clusters(compare=initial, rules=rule) == [0, 0, 0, 1]
    assert len(records.link(FEW, blocks=[[]]).pairs) == 6
    with pytest.raises(DataError, match="1 and 3 must differ"):
        clusters(same=[(1, 2), (2, 3)], different=[(1, 3)])


def test_refitting_keeps_known_pairs_and_takes_new_ones(catalogues):
    linkage = records.link(*catalogues, one_to_one=True)
    for learn in (True, False):
        again = linkage.refit(same=[(0, 199)], learn=learn).refit(different=[(1, 1)], learn=learn)
        links = set(zip(again.links.left, again.links.right, strict=True))
        assert (0, 199) in links and not {(0, 0), (1, 1)} & links
        assert len(links) > 140
    with pytest.raises(DataError, match="two known partners"):
        linkage.refit(same=[(0, 0), (0, 1)])


def test_an_explanation_adds_up(catalogues):
    linkage = records.link(*catalogues)
    for left, right, probability in linkage.pairs[:12].itertuples(index=False):
        why = linkage.explain(left, right)
        odds = why.prior + sum(field.log_odds for field in why.fields) + why.others
        assert 1 / (1 + np.exp(-odds)) == pytest.approx(probability, abs=1e-6)
        assert why.joined == (probability > 0.5)
    stranger = min(set(range(200)) - set(linkage.pairs.query("left == 0").right))
    assert "no candidates" in repr(linkage.explain(0, stranger))


@pytest.mark.parametrize(
    ("text", "clusters"),
    [
        ("id,name\n", []),
        ("id,name\na,Ann\n", [0]),
        ("id,name,note\na,Ann Lee,\nb,ann  lee,\nc,Bob Kim,\n", [0, 0, 1]),
        ("id,name\na,\nb,\n", [0, 1]),
        ("name;born\nAnn Lee;1/2/64\nBob Kim;3/4/70\nAnn Lee;01/02/1964\n", [0, 1, 0]),
        ('rec_id,name,address\na,Ann,"1 High St\nOslo"\nb,Ann,1 High St Oslo\n', [0, 0]),
    ],
)
def test_tables_with_next_to_nothing(tmp_path, text, clusters):
    (tmp_path / "in.csv").write_text(text)
    done = run(tmp_path / "in.csv", "--output", tmp_path / "out.tsv")
    assert done.exit_code == 0, done.output
    found = pd.read_csv(tmp_path / "out.tsv", sep="\t")
    assert list(found.columns) == ["id", "cluster"]
    assert found.cluster.tolist() == clusters
    done = run(tmp_path / "in.csv", tmp_path / "in.csv", "--json")
    assert done.exit_code == 0, done.output


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("id,name\na,Ann\na,Bob\n", [], "in.csv:3: the id 'a' is also"),
        ("id\na\nb\n", [], "no column to compare"),
        ("id,name\na,Ann\n", ["--one-to-one"], "for two tables"),
        ("id,name\na,Ann\n", ["--compare", "nmae=text"], "did you mean name"),
        ("id,name\na,Ann\n", ["--explain", "a", "z"], "no record has the id 'z'"),
        ("id,name\na,Ann\n", ["--output", "out.xlsx"], "writes .tsv or .csv"),
        ("id,name\na,Ann\n", ["--output", "in.csv"], "a place of its own"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, monkeypatch, text, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(text)
    done = run("in.csv", *flags)
    assert done.exit_code != 0
    assert message in done.output
    assert (tmp_path / "in.csv").read_text() == text


def test_the_command_links_two_tables(tmp_path, monkeypatch, catalogues):
    monkeypatch.chdir(tmp_path)
    catalogues[0].to_csv("a.csv", index=False)
    catalogues[1].to_csv("b.tsv", index=False, sep="\t")
    (tmp_path / "no.csv").write_text("left,right\n3,3\n")
    flags = "--one-to-one", "--output", "links.tsv", "--different", "no.csv", "--explain", 3, 3
    said = json.loads(run("a.csv", "b.tsv", *flags, "--json").stdout)
    links = pd.read_csv("links.tsv", sep="\t")
    assert list(links.columns) == ["left", "right", "probability"]
    assert said["links"] == len(links) > 140
    assert said["explanations"][0]["known"] is False and 3 not in links.left.tolist()


def test_the_command_takes_the_flags_for_tables(tmp_path):
    (tmp_path / "in.csv").write_bytes(
        "id!name\nž!Žofie Šťastná\nb!Zofie Stastna\n".encode("cp1250")
    )
    done = run(tmp_path / "in.csv", "--encoding", "cp1250", "--separator", "!")
    assert done.stdout == "id\tcluster\nž\t0\nb\t0\n"


def test_polars_in_gives_polars_out():
    assert records.link(pl.from_pandas(FEW)).clusters["cluster"].to_list() == [0, 0, 1, 2]


@pytest.mark.parametrize("choices", [(), (5, 10, 30), (50, 500)])
def test_many_visits_of_one_person_form_one_cluster(choices):
    chance, rows, patients = random.Random(0), [], []
    for patient in range(20):
        person = [made_up(chance, 2), made_up(chance, 2), f"19{patient + 50}-03-1{patient % 9}"]
        for _ in range(chance.randint(1, 150)):
            codes = (f"{at} {chance.randrange(most)}" for at, most in enumerate(choices))
            rows.append([*person, *(made_up(random.Random(code)) for code in codes)])
            patients.append(patient)
    found = records.link(pd.DataFrame(rows).add_prefix("column "))
    assert found.clusters["cluster"].tolist() == patients


@pytest.mark.parametrize(("persons", "copies"), [(1, 300), (40, 60)])
def test_exact_copies_are_joined_however_many_they_are(persons, copies):
    table = people(400, 1)[0].drop(columns="id").drop_duplicates("surname")[:persons]
    found = records.link(pd.concat([table] * copies, ignore_index=True))
    assert found.clusters["cluster"].tolist() == list(range(persons)) * copies


def test_a_crowd_does_not_take_in_a_record_that_is_known_to_differ():
    table = pd.DataFrame({"name": ["Martha Lee"] * 300, "town": ["Oslo"] * 300})
    clusters = records.link(table, different=[(299, 300)]).clusters["cluster"].tolist()
    assert clusters[298] != clusters[299]
    assert len(set(clusters[:298])) == 1


def test_a_person_is_asked_about_polars_records():
    found = records.link(pl.from_pandas(FEW)).ask(expert=lambda question: False)
    assert found.clusters["cluster"].to_list() == [0, 1, 2, 3]


def test_the_nearest_are_those_of_a_full_search(catalogues):
    vectors = Vectors(feature_counts(catalogues[0].title.tolist()))
    dense = vectors._matrix.toarray()
    cosines = dense @ dense.T - np.eye(200)
    found = vectors.nearest(range(200), range(200), 3)[1]
    assert found == pytest.approx(-np.sort(-cosines)[:, :3], abs=1e-5)


def test_unlisted_pairs_can_break_a_chain():
    table = {"id": range(12)}
    pairs = [(a, b, 0.99) for a in range(12) for b in range(a) if a // 6 == b // 6] + [(0, 6, 0.95)]
    assert records.cluster(table, pairs).cluster.nunique() == 1
    assert records.cluster(table, pairs, unlisted=0.4).cluster.tolist() == [0] * 6 + [1] * 6
