"""Tables agree with pandas, and come back as they were saved."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tenon

pd = pytest.importorskip("pandas")


def decoded(table):
    return {
        name: [table.categories[name][code] for code in column.tolist()]
        if name in table.categories
        else column.tolist()
        for name, column in table.items()
    }


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    rows = 300
    return pd.DataFrame(
        {
            "id": rng.integers(-(2**62), 2**62, rows),
            "mass (g)": np.where(rng.random(rows) < 0.2, np.nan, rng.standard_normal(rows)),
            "adult": rng.random(rows) < 0.5,
            "name": rng.choice(["Lee, Ann", 'Bob "B"', "two\nlines", "Zoë", "a;b", "Z"], rows),
            "day": pd.date_range("2024-01-01", periods=rows).strftime("%Y-%m-%d"),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "na_rep": "?"},
        {"quoting": 1, "lineterminator": "\r\n"},
    ],
)
def test_what_pandas_writes_is_read(tmp_path, frame, options):
    frame.to_csv(tmp_path / "a.csv", index=False, **options)
    table = tenon.load_table(tmp_path / "a.csv")
    assert list(table) == list(frame)
    assert list(table.categories) == ["name", "day"]
    for name, column in table.items():
        expected = frame[name]
        if name in table.categories:
            expected, strings = pd.factorize(expected, sort=True)
            assert table.categories[name] == list(strings)
        np.testing.assert_array_equal(np.asarray(column), np.asarray(expected), strict=True)


def test_pandas_and_numpy_read_what_is_written(tmp_path, frame):
    frame.to_csv(tmp_path / "a.csv", index=False)
    table = tenon.load_table(tmp_path / "a.csv")
    tenon.save(tmp_path / "b.csv", table)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "b.csv"), frame, check_exact=True)
    tenon.save(tmp_path / "b.npz", table)
    archive = np.load(tmp_path / "b.npz")
    strings = bytes(archive["name.categories"]).decode().split("\0")
    assert [strings[code] for code in archive["name"]] == list(frame["name"])


PIECES = [*"a17.,;|'\"=+-@#%$?é \t\r\n", "NA", "nan", "TRUE", "007", "1e5", "sep=", "2020"]
texts = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)


@settings(max_examples=150, deadline=None)
@given(
    st.dictionaries(
        texts.filter(bool), st.lists(texts, min_size=3, max_size=3).filter(any), min_size=1, max_size=3
    )
)
def test_any_text_comes_back_and_none_is_a_formula(tmp_path_factory, columns):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    tenon.save(path, tenon.Table({name: [0, 1, 2] for name in columns}, columns))
    assert decoded(tenon.load_table(path)) == columns
    cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_a_table_is_a_dict_that_keeps_its_categories(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("tree,height,code\noak,1.5,1\nelm,?,2\noak,3,3\n")
    with pytest.raises(ValueError, match="load_table"):
        tenon.load(path)
    table = tenon.load_table(path, dtype=tenon.float32, text_columns=[2])
    assert isinstance(table, dict)
    assert table["height"].dtype == tenon.float32
    assert table.categories == {"tree": ["elm", "oak"], "code": ["1", "2", "3"]}
    assert [batch["tree"].tolist() for batch in tenon.Batcher(table, batch_size=1)] == [[1], [0], [1]]
    for copy in table.copy(), pickle.loads(pickle.dumps(table)):
        assert copy.categories == table.categories
    del table["tree"], table["code"]
    tenon.save(path, table)
    assert path.read_text() == "height\n1.5\nnan\n3.0\n"
    with pytest.raises(TypeError, match="sequence of strings"):
        tenon.Table({"w": [0]}, {"w": "oak"})
    with pytest.raises(IndexError, match="the code 1 is out of range"):
        tenon.save(path, tenon.Table({"w": [1]}, {"w": ["oak"]}))


def test_a_missing_column_suggests_the_nearest():
    with pytest.raises(KeyError, match="Did you mean 'species'"):
        tenon.Table({"species": tenon.zeros(1), "mass": tenon.zeros(1)})["specie"]


def test_joined_tables_keep_the_text_of_each_column(tmp_path):
    codes = tenon.asarray([1, 0])
    first = tenon.Table({"a": codes, "b": codes}, {"a": ["x", "y"], "b": ["p", "q"]})
    second = tenon.Table({"b": codes, "c": codes}, {"c": ["u", "v"]})
    tenon.save(tmp_path / "joined.csv", {"n": codes} | first | second)
    assert (tmp_path / "joined.csv").read_text() == "n,a,b,c\n1,y,1,v\n0,x,0,u\n"
    assert first.categories == {"a": ["x", "y"], "b": ["p", "q"]}
    first.update(second)
    assert first.categories == {"a": ["x", "y"], "c": ["u", "v"]}
