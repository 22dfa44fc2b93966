"""What Tenon writes, its peers read back exactly; and the other way round."""

import io
import os
import shutil
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import scipy.io
import scipy.sparse

import tenon

DTYPES = ["bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def assert_identical(actual, expected):
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def views(dtype):
    """Every bit pattern may occur, in each kind of layout."""
    rng = np.random.default_rng(0)
    top = 2 if dtype == "bool" else 256
    x = rng.integers(0, top, (3, 4, 5 * np.dtype(dtype).itemsize), dtype=np.uint8).view(dtype)
    return {
        "whole": x,
        "transposed": x.transpose(2, 0, 1),
        "reversed": x[::-1, :, ::-2],
        "broadcast": np.broadcast_to(x[0, 0], (2, 5)),
        "empty": x[:, :0],
        "scalar": x[1, 2, 3, ...],
    }


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_and_safetensors_read_every_view(dtype, tmp_path):
    arrays = views(dtype)
    tenon.save(tmp_path / "a.npz", arrays)
    tenon.save(tmp_path / "b.npz", arrays, compress=True)
    tenon.save(tmp_path / "a.safetensors", arrays)
    for name, x in arrays.items():
        tenon.save(tmp_path / "a.npy", x)
        assert_identical(np.load(tmp_path / "a.npy"), x)
        assert_identical(np.load(tmp_path / "a.npz")[name], x)
        assert_identical(np.load(tmp_path / "b.npz")[name], x)
        assert_identical(safetensors.numpy.load_file(tmp_path / "a.safetensors")[name], x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_and_scipy_read_text_exactly(dtype, tmp_path):
    x = views(dtype)["reversed"][1].T
    with np.errstate(invalid="ignore"):
        wide = x.astype({"f": "f8", "u": "u8"}.get(x.dtype.kind, "i8"))
    for name, separator in ("a.csv", ","), ("a.tsv.gz", "\t"):
        tenon.save(tmp_path / name, x)
        np.testing.assert_array_equal(np.loadtxt(tmp_path / name, wide.dtype, delimiter=separator), wide)
    for name in "a.mtx", "a.mtx.gz":
        tenon.save(tmp_path / name, x)
        np.testing.assert_array_equal(scipy.io.mmread(tmp_path / name), wide)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_and_order_of_npy_loads(dtype, version, tmp_path):
    x = views(dtype)["whole"]
    for stored in x, np.asfortranarray(x), x.byteswap().view(x.dtype.newbyteorder(">")):
        with open(tmp_path / "a.npy", "wb") as file:
            np.lib.format.write_array(file, stored, version)
        assert_identical(tenon.load(tmp_path / "a.npy"), x)
        assert_identical(tenon.load(tmp_path / "a.npy", mmap=True), x)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_numpy_archives_load(write, tmp_path):
    arrays = views("f4")
    write(tmp_path / "a.npz", **arrays)
    loaded = tenon.load(tmp_path / "a.npz")
    assert list(loaded) == list(arrays)
    for name, x in arrays.items():
        assert_identical(loaded[name], x)
    assert str(tenon.load_signature(tmp_path / "a.npz", member="reversed")) == "reversed: f32[3, 4, 3]"


def test_more_members_than_plain_zip_can_count(tmp_path):
    count = 2**16 + 1
    one = tenon.asarray(1)
    tenon.save(tmp_path / "a.npz", (one,) * (count - 1) + (tenon.asarray(7),))
    assert int(tenon.load(tmp_path / "a.npz", member=f"arr_{count - 1}")) == 7
    assert np.load(tmp_path / "a.npz")[f"arr_{count - 1}"] == 7


def test_bf16_and_metadata_pass_through_safetensors(tmp_path):
    path = tmp_path / "a.safetensors"
    metadata = {"note": 'a "b"\n\u00e9'}
    tenon.save(path, {"x": [1.0, -2.5]}, dtype=tenon.bfloat16, metadata=metadata)
    [(name, stored)] = safetensors.deserialize(path.read_bytes())
    assert (name, stored["dtype"], bytes(stored["data"])) == ("x", "BF16", b"\x80\x3f\x20\xc0")
    assert safetensors.safe_open(path, "np").metadata() == metadata == tenon.load_metadata(path)
    assert tenon.load(path)["x"].dtype == tenon.bfloat16
    assert tenon.load(path, member="x").tolist() == [1.0, -2.5]


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != "f2"])
def test_scipy_reads_sparse_matrices(dtype, tmp_path):
    values = np.nan_to_num(views(dtype)["whole"][0, 0])
    rows, columns = [3, 0, 3, 1, 0], [0, 5, 2, 1, 0]
    matrix = tenon.sparse.from_coo(rows, columns, values, (4, 6))
    expected = np.zeros((4, 6), dtype)
    expected[rows, columns] = values
    tenon.sparse.save(tmp_path / "a.npz", matrix, compress=True)
    tenon.sparse.save(tmp_path / "a.mtx", matrix.T)
    assert_identical(scipy.sparse.load_npz(tmp_path / "a.npz").toarray(), expected)
    np.testing.assert_array_equal(scipy.io.mmread(tmp_path / "a.mtx").toarray(), expected.T)


def test_a_huge_matrix_is_saved_by_its_entries(tmp_path):
    tenon.sparse.save(tmp_path / "a.npz", tenon.sparse.from_coo([2**34], [2**35], [1.5], (2**35, 2**36)))
    back = scipy.sparse.load_npz(tmp_path / "a.npz")
    assert (back.shape, back.row[0], back.col[0], back.data[0]) == ((2**35, 2**36), 2**34, 2**35, 1.5)
    with pytest.raises(ValueError, match=r"a\.npz.*overflows"):
        tenon.load_signature(tmp_path / "a.npz")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
@pytest.mark.parametrize("density", [0, 0.3])
def test_every_scipy_layout_loads(layout, density, tmp_path):
    matrix = scipy.sparse.random_array((6, 9), density=density, rng=1)
    scipy.sparse.save_npz(
        tmp_path / "a.npz", matrix.tobsr((2, 3)) if layout == "bsr" else matrix.asformat(layout)
    )
    assert_identical(tenon.sparse.load(tmp_path / "a.npz").to_dense(), matrix.toarray())
    assert str(tenon.load_signature(tmp_path / "a.npz")) == "f64[6, 9]"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"indices": [0, 9]}, "9"),
        ({"indptr": [0, 2, 1]}, "pointer"),
        ({"indices": [0.0, 1.0]}, "needs integers"),
        ({"shape": [2, -2]}, "negative"),
        ({"shape": [2**40, 2]}, "pointer"),
        ({"format": "lil"}, "none of csr"),
        ({"format": "coo"}, "'row'.*missing"),
        ({"format": "bsr", "data": np.ones((2, 3, 1))}, "do not tile"),
    ],
)
def test_a_bad_sparse_archive_is_refused(change, words, tmp_path):
    good = {"format": "csr", "shape": [2, 2], "data": [1, 2], "indices": [0, 1], "indptr": [0, 1, 2]}
    np.savez(tmp_path / "bad.npz", **(good | change))
    with pytest.raises((ValueError, IndexError), match=f"bad.npz: .*{words}"):
        tenon.sparse.load(tmp_path / "bad.npz")


def test_a_pickle_is_refused_and_the_other_members_stay_readable(tmp_path):
    np.savez(tmp_path / "a.npz", objects=np.array([{}], object), x=np.arange(3))
    with pytest.raises(TypeError, match="member 'objects': pickled"):
        tenon.load(tmp_path / "a.npz")
    assert tenon.load(tmp_path / "a.npz", skip_unsupported=True)["x"].tolist() == [0, 1, 2]


def test_an_archive_that_lies_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (2**31,)})
    path = tmp_path / "a.npz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(ValueError, match="member 'x': truncated"):
        tenon.load(path)

    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 2**31 + 128)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="cannot hold"):
        tenon.load(path)

    np.savez(path, x=np.frombuffer(b"original", np.uint8))
    path.write_bytes(path.read_bytes().replace(b"original", b"tampered"))
    with pytest.raises(ValueError, match="damaged"):
        tenon.load(path)


def test_the_batcher_walks_a_mapped_file_larger_than_memory(tmp_path):
    path, rows = tmp_path / "large.npy", 2**24
    hollow = np.lib.format.open_memmap(path, "w+", np.float32, (rows, 1024))
    hollow[5, 0] = 3
    del hollow
    mapped = tenon.load(path, mmap=True)
    batch = next(iter(tenon.Batcher({"x": mapped}, batch_size=8)))
    path.unlink()
    assert (mapped.shape, float(batch["x"][5, 0]), float(mapped[-1, -1])) == ((rows, 1024), 3, 0)


def test_csv_options_and_errors(tmp_path):
    path = tmp_path / "table.data"
    path.write_text("id;1;2\na;1.234;5\n")
    options = {"format": "csv", "first_line": 2, "separator": ";", "decimal": ","}
    assert tenon.load(path, columns=[2, 1], **options).tolist() == [[5, 1234]]
    with pytest.raises(ValueError, match="line 2, column 1: 'a' is not a number"):
        tenon.load(path, **options)
    with pytest.raises(ValueError, match="one ASCII character"):
        tenon.load(path, separator=";;")
    with pytest.raises(FileNotFoundError):
        tenon.load(tmp_path / "absent.npy")
    with pytest.raises(FileNotFoundError, match="absent"):
        tenon.save(tmp_path / "absent" / "a.npy", [1])
    with pytest.raises(NotADirectoryError):
        tenon.save(path / "a.npy", [1])
    with pytest.raises(TypeError):
        tenon.save(tmp_path / "a.safetensors", [1], metadata={"a": 1})


def test_rows_of_nan_are_kept_or_dropped_as_asked(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y\n1,2\n,\n3,4\n")
    with pytest.raises(ValueError, match=r"line 3.*empty_rows"):
        tenon.load(path)
    np.testing.assert_array_equal(tenon.load(path, empty_rows="keep"), [[1, 2], [np.nan] * 2, [3, 4]])
    assert tenon.load(path, empty_rows="drop").tolist() == [[1, 2], [3, 4]]


def test_a_table_is_saved_under_its_names(tmp_path):
    tenon.save(tmp_path / "a.csv", [[1, 2]], column_names=["x", "y, z"])
    assert (tmp_path / "a.csv").read_text() == 'x,"y, z"\n1,2\n'
    with pytest.raises(TypeError):
        tenon.save(tmp_path / "a.csv", [[1, 2]], column_names="xy")


def test_python_numbers_are_saved_whole(tmp_path):
    numbers, path = [0.1, 1e300], tmp_path / "a.npz"
    tenon.save(tmp_path / "a.npy", numbers, dtype=tenon.float64)
    assert np.load(tmp_path / "a.npy").tolist() == numbers
    tenon.save(path, {"x": numbers, "rate": 0.1, "step": 2**53 + 1}, dtype=tenon.float64)
    assert {k: v.tolist() for k, v in np.load(path).items()} == {"x": numbers, "rate": 0.1, "step": 2**53 + 1}
    tenon.save(path, (numbers, 0.1), dtype=tenon.float64)
    assert [x.tolist() for x in np.load(path).values()] == [numbers, 0.1]
    tenon.save(path, 0.5)
    assert_identical(np.load(path)["arr_0"], np.array(0.5, np.float32))
    for data, dtype in (numbers, None), (1e300, None), (numbers, tenon.float32), ([300.0], tenon.uint8):
        with pytest.raises(ValueError, match=r"too large|cannot hold"):
            tenon.save(path, data, dtype=dtype)


@pytest.mark.parametrize(
    ("dtype", "bits"), [(None, 24), (tenon.bfloat16, 8), (tenon.float64, 53), (tenon.int64, 53)]
)
def test_an_integer_among_floats_is_saved_exactly_or_refused(dtype, bits, tmp_path):
    path = tmp_path / "a.safetensors"
    tenon.save(path, {"rows": [[1.0, 2**bits + 2]]}, dtype=dtype)
    assert tenon.load(path)["rows"].tolist() == [[1, 2**bits + 2]]
    with pytest.raises(ValueError, match=f"cannot hold the value {2**bits + 1}"):
        tenon.save(path, {"rows": [[1.0, 2**bits + 1]]}, dtype=dtype)


def test_the_mark_of_comments_can_be_chosen(tmp_path):
    (tmp_path / "a.xvg").write_text("@ 1 2\n3 4\n")
    assert tenon.load(tmp_path / "a.xvg", comment="@").tolist() == [[3, 4]]


@pytest.mark.parametrize("compress", [False, True])
def test_an_npz_holds_no_time_of_day(compress, tmp_path):
    program = f"import sys, tenon; tenon.save(sys.argv[1], [1, 2], compress={compress})"
    paths = {"UTC0": tmp_path / "a.npz", "EAST-13": tmp_path / "b.npz"}
    for zone, path in paths.items():
        subprocess.run([sys.executable, "-c", program, path], check=True, env=os.environ | {"TZ": zone})
        assert zipfile.ZipFile(path).infolist()[0].date_time == (1980, 1, 1, 0, 0, 0)
    assert len({path.read_bytes() for path in paths.values()}) == 1


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs localedef")
def test_a_turkish_locale_changes_nothing(tmp_path):
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / "dotless"], check=True)
    (tmp_path / "a.mtx").write_text("%%MATRIXMARKET MATRIX ARRAY INTEGER GENERAL\n1 1\n7\n")
    program = """if True:
        import locale, tenon
        locale.setlocale(locale.LC_CTYPE, "dotless")
        tenon.save("X.IDX", [1.5])
        assert tenon.load("X.IDX").tolist() == [1.5] and tenon.load("a.mtx").tolist() == [[7]]
    """
    environment = os.environ | {"LOCPATH": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment, cwd=tmp_path)


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs localedef")
def test_a_german_locale_changes_nothing(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma"], check=True)
    program = """if True:
        import locale, sys, tenon
        locale.setlocale(locale.LC_NUMERIC, "comma")
        assert locale.localeconv()["decimal_point"] == ","
        for name in sys.argv[1:]:
            tenon.save(name, [[1.5]])
            assert open(name).read().endswith("1.5\\n") and tenon.load(name).tolist() == [[1.5]]
    """
    files = [tmp_path / "a.csv", tmp_path / "a.mtx"]
    subprocess.run(
        [sys.executable, "-c", program, *files], check=True, env=os.environ | {"LOCPATH": str(tmp_path)}
    )
