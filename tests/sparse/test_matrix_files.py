"""Files give the numbers that they hold, or an error that names the cause."""

import bz2
import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from pyocl import sparse
from pyocl.cli._solve.vector_files import read_vector
from pyocl.errors import InvalidValue, OutOfMemory
from pyocl.sparse._files import text as _text
from pyocl.sparse._files.reader import read_host

LIMIT = 1 << 26
DENSE = np.array([[4, -1.5, 0], [0, 0, 2.25], [-300, 0, 1]])
GENERAL = "coordinate real general"
# Touching fields, three forms of exponent, a scale factor, and a right-hand side
BOEING = """\
A title                                                                 KEY
             5             1             1             2             1
RSA                        3             3             4             0
(4I1)           (4I1)           (1P,3D10.3)         (3E10.3)
F                          1             0
1345
1223
 4.000D+00-1.500E 00 2.500-101
    70.000
 1.000E+00 1.000E+00 1.000E+00
"""


def market(kind, body):
    return f"%%MatrixMarket matrix {kind}\n{body}"


def matlab(variables, **options):
    stream = io.BytesIO()
    scipy.io.savemat(stream, variables, **options)
    return stream.getvalue()


SPARSE_4 = matlab({"A": sp.csc_array(DENSE)}, format="4")


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npz(**members):
    """A 2 x 2 identity, with some of its arrays replaced."""
    arrays = {"format": "csr", "shape": [2, 2], "indices": [0, 1], "indptr": [0, 1, 2]}
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in (arrays | {"data": [1.0, 1.0]} | members).items():
            archive.writestr(f"{name}.npy", array if isinstance(array, bytes) else npy(array))
    return stream.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(contents, name):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    return lambda contents, name="a.mtx": read_host(save(contents, name), LIMIT).toarray()


@pytest.fixture(params=[7, _text.BLOCK_LENGTH], ids=["short blocks", "one block"])
def any_block_length(request, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK_LENGTH", request.param)


@pytest.mark.parametrize("container", [np.array, sp.coo_array])
@pytest.mark.parametrize(
    ("symmetry", "dense"),
    [
        ("general", DENSE[:2]),
        ("general", DENSE.astype(int)),
        ("general", abs(DENSE).astype("uint64")),
        ("symmetric", DENSE + DENSE.T),
        ("symmetric", (DENSE + DENSE.T) * (1 + 2j)),
        ("skew-symmetric", DENSE - DENSE.T),
        ("hermitian", DENSE + DENSE.T + 1j * (DENSE - DENSE.T)),
    ],
)
def test_every_kind_that_scipy_writes(read, container, symmetry, dense):
    stream = io.BytesIO()
    scipy.io.mmwrite(stream, container(dense), symmetry=symmetry)
    assert_array_equal(read(stream.getvalue()), dense)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (market(GENERAL, "1 2 2\n+1 +1 +1.5e+00\n\t1\t2\t+.5D1"), [[1.5, 5]]),
        (market(GENERAL, "1 2 2 % sizes\n1 1 1 % é\n\n % 1 1 7\n1 2 2\n%"), [[1, 2]]),
        (market(GENERAL, "1 1 1\n1 1 2\n")[1:], [[2]]),
        (market(GENERAL, "1 2 2\n1 1 -Infinity\n1 2 NaN\n"), [[-np.inf, np.nan]]),
        (market(GENERAL, "1 2 0"), [[0, 0]]),
        (market("coordinate integer general", f"1 1 1\n1 1 {10**20}\n"), [[1e20]]),
        (market("coordinate pattern symmetric", "2 2 1\n2 1\n"), [[0, 1], [1, 0]]),
        (market("array real general", "0 3\n"), np.zeros((0, 3))),
        (market("array real skew-symmetric", "1 1\n"), [[0]]),
    ],
)
def test_market_files_as_people_write_them(read, any_block_length, text, expected):
    assert_array_equal(read(text), expected)


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("array real symmetric", "3 3\n1\n2\n3\n4\n", "6 entries, but lists 4; .* truncated"),
        ("array real skew-symmetric", "2 2\n1\n2\n3\n", "1 entries, but lists 3"),
        ("array real general", "0 1\n1\n", "0 entries, but lists 1"),
        ("array real symmetric", "3 1\n1\n2\n3\n", "3 x 1 is not square"),
        ("array real symmetric", "1 300\n" + "1\n" * 300, "not square"),
        ("coordinate real hermitian", "3 2 1\n2 1 1\n", "not square"),
        ("coordinate real skew-symmetric", "2 2 1\n1 1 1\n", "diagonal is not zero"),
        ("coordinate pattern skew-symmetric", "2 2 1\n2 1\n", "pattern has no values"),
        ("array pattern general", "1 1\n", "pattern has no values"),
        ("coordinate real", "1 1 0\n", "symmetry in its first line is ''"),
        ("coordinate real general symmetric", "1 1 0\n", "both general and symmetric"),
        ("coordinate float general", "1 1 0\n", "field in its first line is 'float'"),
        (GENERAL, "%\n\n-1 1 0\n", "line 4 is '-1 1 0'"),
        (GENERAL, "%\n2 2 2\n%\n1 1 1\n\n2 2 10%\n", "line 7 is '2 2 10%'"),
        (GENERAL, "%\n2 2 2\n%\n1 1 1\n\n0 2 1\n", "Line 7: .* numbered from 1"),
        (GENERAL, "0 0 1\n1 1 1\n", "numbered from 1"),
        (GENERAL, f"1 1 1\n{2**64 + 1} 1 1\n", "numbered from 1"),
        (GENERAL, "1 1 1\n1 1 10 %\n", "line 3"),
        (GENERAL, "1 1 1\n1 1 1.#INF\n", "line 3"),
        (GENERAL, "1 1 1\n1 1 1e999\n", "range of float64"),
        (GENERAL, "1 2 2\n1 1 inf\n1 2 1e999\n", "range of float64"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_market_file_is_explained(read, any_block_length, kind, body, cause):
    with pytest.raises(InvalidValue, match=f"a.mtx as a Matrix Market file: .*{cause}"):
        read(market(kind, body))


@pytest.mark.parametrize("layout", ["{}1 1 1\n1 1 2\n", "1 1 1\n{}1 1 2\n"])
def test_comments_take_little_memory(save, monkeypatch, layout):
    monkeypatch.setattr(_text, "BLOCK_LENGTH", 4096)
    path = save(market(GENERAL, layout.format("%\n" * 100_000)), "a.mtx")
    assert read_host(path, LIMIT).toarray() == 2
    tracemalloc.start()
    try:
        read_host(path, LIMIT)
        assert tracemalloc.get_traced_memory()[1] < 10 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_endless_comments_are_refused(read):
    with pytest.raises(InvalidValue, match="16 MiB of comments"):
        read(market(GENERAL, ("%" * 999 + "\n") * 18_000))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2)])
def test_compressed_files(read, suffix, module):
    packed = module.compress(market(GENERAL, "1 1 1\n1 1 2\n").encode())
    assert read(packed, f"a.mtx.{suffix}") == 2
    assert read(module.compress(matlab({"A": 2.0})), f"a.mat.{suffix}") == 2
    for damaged in (packed[:-5], packed[1:]):
        with pytest.raises(InvalidValue, match=suffix):
            read(damaged, f"a.mtx.{suffix}")


def test_harwell_boeing_as_fortran_writes_it(read, any_block_length):
    expected = [[4, -1.5, 0], [-1.5, 2.5e-101, 0], [0, 0, 7]]
    assert_array_equal(read(BOEING, "a.rsa"), expected)
    assert_array_equal(read(BOEING.lower().replace("\n", "  \r\n"), "a.rb"), expected)
    assert_array_equal(read(BOEING.replace("RSA", "PUA"), "a.PUA"), np.tril(expected) != 0)
    padded = BOEING.replace(" 2.500-101", " 0.0      ").replace("-1.500E 00", "-1.500E+00")
    assert_array_equal(read(padded, "a.rsa"), [[4, -1.5, 0], [-1.5, 0, 0], [0, 0, 7]])
    pair = "\n4 1 1 2\ncha 2 2 1 0\n(3I2) (3I2) (2E8.1)\n 1 2 2\n 2\n 1.0E+00 2.0E+00\n"
    assert_array_equal(read(pair, "a.rb"), [[0, 1 - 2j], [1 + 2j, 0]])


@pytest.mark.parametrize(
    ("indices", "value"),
    [
        (" 1 2 3   9", " 3.0E+00   457D 01"),
        (" 1 2 3 910", " 3.0E+00-9.0E+00"),
        (" 1 2   3", "  3.00E+00"),
    ],
    ids=["after blanks", "touching", "only too wide"],
)
def test_fields_past_the_end_of_a_section_are_ignored(read, indices, value):
    header = "\n4 1 1 2\nrua 3 3 3 0\n(8I2) (8I2) (2E8.1)\n 1 2 3 4     7\n"
    text = f"{header}{indices}\n 1.0E+00-2.0E+00\n{value}\n"
    assert_array_equal(read(text, "a.rua"), np.diag([1, -2, 3]))


@pytest.mark.parametrize("dtype", [float, int])
def test_harwell_boeing_as_scipy_writes_it(tmp_path, dtype):
    host = sp.csc_array(np.kron(DENSE, DENSE[:2]).astype(dtype))
    scipy.io.hb_write(tmp_path / "a.hb", host)
    matrix = sparse.read(tmp_path / "a.hb", dtype="float32")
    assert_array_equal(matrix.to_scipy().toarray(), host.toarray())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("RSA", "RSE", "finite elements"),
        ("RSA", "XSA", "line 3"),
        ("3             4", "2             4", "not square"),
        ("(4I1) ", "(4E1.0) ", "line 4"),
        ("1345", "1435", "pointers must rise from 1 to 5"),
        ("1223", "1224", "row 4, outside of 1 to 3"),
        ("1223", "1213", "both triangles"),
        ("70.000", "70,000", "line 9"),
        ("70.000", " 70000", "with a point"),
        (BOEING[BOEING.index("70.000") + 1 :], "", "truncated"),
        (BOEING[BOEING.index("1223") :], "", "lacks the last 4 row indices"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_harwell_boeing_file_is_explained(read, old, new, cause):
    with pytest.raises(InvalidValue, match=cause):
        read(BOEING.replace(old, new), "a.hb")


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("dense", [DENSE, DENSE[:2] * (1 - 2j), DENSE > 0, 0 * DENSE])
def test_matlab_files(save, read, compressed, dense):
    A, b = sp.csc_array(dense), np.arange(3.0)[:, None]
    problem = {"title": "é", "Zeros": sp.eye(3), "A": A, "id": 7, "b": b, "aux": {"A": b}}
    for variables in ({"K": A, "f": b}, {"M": sp.eye(3), "A": dense}, {"K": dense, "n": 3}):
        assert_array_equal(read(matlab(variables, do_compression=compressed), "a.mat"), dense)
    path = save(matlab({"Problem": problem}, do_compression=compressed), "a.mat")
    assert_array_equal(read_host(path, LIMIT).toarray(), dense)
    assert_array_equal(read_vector(path, 3, LIMIT), [0, 1, 2])


@pytest.mark.parametrize("dense", [DENSE, DENSE[:2] * (1 - 2j), DENSE.astype("int16")])
def test_matlab_files_of_version_4(save, read, dense):
    b = np.arange(3.0)[:, None]
    for variables in ({"K": sp.csc_array(dense), "f": b}, {"K": dense, "n": 3, "title": "text"}):
        assert_array_equal(read(matlab(variables, format="4"), "a.mat"), dense)
    path = save(matlab({"A": dense, "b": b}, format="4"), "a.mat")
    assert_array_equal(read_vector(path, 3, LIMIT), [0, 1, 2])


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "truncated"),
        (matlab({"A": DENSE}, format="4")[:-8], "truncated"),
        (SPARSE_4.replace(np.float64(3).tobytes(), np.float64(2.5).tobytes(), 1), "whole number"),
        (SPARSE_4 + (2000).to_bytes(4, "little") + SPARSE_4[4:], "damaged"),
        (matlab({"K": sp.eye(2), "M": sp.eye(2)}), "'K', 'M', and none is called 'A'"),
        (matlab({"A": "text"}), "no matrix"),
        (matlab({"A": np.ones((2, 2, 2))}), "two axes"),
        (matlab({"A": DENSE})[:-8], "truncated"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "version 7.3; save it with -v7"),
        (b"# Created by Octave\n", "save it with -v7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_matlab_file_is_explained(read, contents, cause):
    with pytest.raises(InvalidValue, match=cause):
        read(contents, "a.mat")


def test_a_matlab_variable_is_not_unpacked_past_the_limit(save):
    path = save(matlab({"A": np.zeros((200, 200))}, do_compression=True), "a.mat")
    with pytest.raises(OutOfMemory, match="a.mat: it announces a variable"):
        read_host(path, 1000)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.mat", matlab({"Problem": {"A": sp.csc_array(DENSE * 1j)}})),
        ("a.mat", SPARSE_4),
        ("a.hb", BOEING.encode()),
        ("a.mtx", market("array real symmetric", "2 2\n1\n2\n3\n").encode()),
        ("a.mtx", market("coordinate real symmetric", "2 2 2\n1 1 1\n2 1 3\n").encode()),
    ],
    ids=["matlab", "matlab 4", "boeing", "array", "coordinate"],
)
def test_any_damaged_byte_gives_a_sound_matrix_or_an_error(save, name, contents):
    refused = 0
    for at in range(len(contents)):
        for byte in (b"\0", b"9", b"\xff", b""):
            try:
                host = read_host(save(contents[:at] + byte + contents[at + 1 :], name), 1 << 16)
            except (InvalidValue, OutOfMemory):
                refused += 1
            else:
                host.tocsr().check_format()
    assert refused > len(contents)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (npz(data=npy([1.0, 1.0]).replace(b"(2,), }" + b" " * 12, b"(9999999999999,), }")), "16 b"),
        (npz(data=npy([1.0, 1.0]).replace(b"}", b" ")), "damaged"),
        (npz(data=["1", "1"]), "'data' holds <U1"),
        (npz(indices=[0, 0.5]), "'indices' holds float64"),
        (npz(format="bsr", data=np.ones((2, 0, 0))), "damaged"),
        (npz().replace(b"format", b"matrix"), "no sparse matrix"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_npz_file_is_explained(read, contents, cause):
    assert_array_equal(read(npz(), "a.npz"), np.eye(2))
    with pytest.raises(InvalidValue, match=f"a.npz as .*{cause}"):
        read(contents, "a.npz")


def test_diagonals_in_the_other_byte_order(read):
    data = np.array([[1, 2]], np.dtype(float).newbyteorder())
    assert_array_equal(read(npz(format="dia", data=data, offsets=[0]), "a.npz"), np.diag([1, 2]))


def test_the_indices_in_an_npz_file_are_checked(tmp_path):
    for layout in ("csr", "csc"):
        host = sp.eye_array(3, format=layout)
        host.indices[1] = 10**9
        sp.save_npz(tmp_path / "a.npz", host)
        with pytest.raises(InvalidValue, match="a.npz .* 1000000000"):
            read_host(tmp_path / "a.npz", LIMIT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5D+01\n+2.0d0\n", [15, 2]),
        ("% b\r\n1 # first\r\n\r\n  #\r\n2 % second", [1, 2]),
        ("1\t2\n", [1, 2]),
        ('"1.5",\n2;\n', [1.5, 2]),
        ("(1+-2j)\n3.5-1e1i\n", [1 - 2j, 3.5 - 10j]),
        ("-inf\nInfinity\n", [-np.inf, np.inf]),
    ],
)
def test_right_hand_sides_in_text(save, any_block_length, text, expected):
    for path in (save(text, "b.txt"), save(bz2.compress(text.encode()), "b.txt.bz2")):
        values = read_vector(path, 2, LIMIT)
        assert_array_equal(values, expected)
        assert np.iscomplexobj(values) == np.iscomplexobj(expected)


@pytest.mark.parametrize(
    "line", ["1.#INF", "-1.#IND00", "10%", "10 %", "#N/A", "#DIV/0!", "1,5", "1_0", "1 000", "1-2"]
)
def test_a_right_hand_side_is_never_read_in_part(save, any_block_length, line):
    with pytest.raises(InvalidValue, match=f"line 4 is '{line}'"):
        read_vector(save(f"# values\n1\n\n{line}\n2\n", "b.txt"), 3, LIMIT)


@pytest.mark.parametrize("text", ["1\n1e999\n", "inf\n-1D999\n", "1\ninf+1e999j\n"])
def test_a_right_hand_side_beyond_float64_is_refused(save, text):
    with pytest.raises(InvalidValue, match="range of float64"):
        read_vector(save(text, "b.txt"), 2, LIMIT)


def test_brackets_around_a_real_number_are_refused(save):
    # In a spreadsheet they mean a negative number.
    with pytest.raises(InvalidValue, match="line 1"):
        read_vector(save("(1.5)\n", "b.txt"), 1, LIMIT)


def test_a_right_hand_side_may_be_a_sparse_vector(tmp_path):
    sp.save_npz(tmp_path / "b.npz", sp.csr_array(DENSE[0]))
    assert_array_equal(read_vector(tmp_path / "b.npz", 3, LIMIT), DENSE[0])
