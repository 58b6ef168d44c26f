import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from rich.console import Console

import dscomb
from dscomb.cli import terminal
from dscomb.cli.commands import main
from dscomb.cli.tables import print_table
from dscomb.methods.bounds import BOUNDS


@pytest.fixture
def run(tmp_path, monkeypatch, cells, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(~cells, columns=list("abcdefghi")).astype(int).to_csv("toy.csv")
    pd.DataFrame(cells[:12]).astype(int).to_csv("small.csv")

    def command(line):
        main(line.split())
        return capsys.readouterr().out

    return command


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_help_loads_no_heavy_library():
    for arguments in (["--help"], ["compare", "--help"], ["cluster", "slurm", "--help"]):
        done = python("-X", "importtime", "-m", "dscomb", *arguments)
        loaded = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
        assert "Usage: dscomb" in done.stdout
        assert "cyclopts" in loaded
        assert not loaded & {
            "numpy",
            "numba",
            "dask",
            "distributed",
            "xarray",
            "zarr",
            "pandas",
            "scipy",
            "sklearn",
        }


def test_compare_runs_with_no_arguments(run):
    out = run("compare --out all.nc")
    assert "569 objects, 30,740 classifiers" in out
    assert max(map(len, out.splitlines())) <= 80
    assert "observable" in out
    assert re.search(r"inversion +0\.\d+ +20 of 20\npermutational +0\.\d+ +20 of 20", out)
    epsilon = xr.load_dataset("all.nc").epsilon.sel(eta=0.05).values.ravel()
    assert epsilon[0] < epsilon[4] < epsilon[3] < epsilon[2] < epsilon[1]  # mc, rival, sc, uc, vc


def test_options_mirror_the_python_arguments(run, matrix):
    out = run(
        "estimate toy.csv --values correct --train-size 2/7 --partitions 300 --seed 4 "
        "--learner random --eps 0.1 1/5 --eps -0.05 --eta 0.2 --out result.zarr"
    )
    options = {"partitions": 300, "seed": 4, "learner": "random", "eps": [0.1, 0.2, -0.05]}
    expected = dscomb.estimate(matrix, train_size=20, eta=0.2, **options)
    xr.testing.assert_identical(xr.open_zarr("result.zarr", consolidated=False).load(), expected)
    assert f"{expected.CCV.item():.4f}" in out


def test_every_bound_and_importance_sampling(run, matrix):
    out = run(f"bound toy.csv --values correct --method {' '.join(BOUNDS)} --out bounds.nc")
    assert max(map(len, out.splitlines())) <= 80
    xr.testing.assert_equal(xr.load_dataset("bounds.nc"), dscomb.bound(matrix, method=list(BOUNDS)))
    out = run("estimate toy.csv --values correct --sampling importance --eps 0.55 --out rare.nc")
    expected = dscomb.estimate(matrix, sampling="importance", eps=0.55)
    xr.testing.assert_equal(xr.load_dataset("rare.nc"), expected)
    assert 0 < expected.Q.item() < 1e-5
    assert "by importance" in out


def test_exact_bound_and_stumps(run, matrix):
    expected = dscomb.exact(matrix.take(slice(12)), train_size=5)
    assert f"{expected.EOF.item():.4f}" in run("exact small.csv --values errors --train-size 5")
    out = run("bound toy.csv small.csv --values correct --method vc sc --by-layer")
    assert out.count("Layers that add most") == 2
    printed = float(re.search(r"\(CCV\) +(\S+)", out)[1])
    assert 0 <= printed - dscomb.bound(matrix, method="vc").CCV.item() < 1e-4  # rounded up
    assert "70 objects" in run("compare toy.csv --label a --family stumps --draws 2")


def test_convert_and_use_a_store(run, cells):
    run("convert toy.csv toy.zarr --values correct")
    assert np.array_equal(dscomb.open_zarr("toy.zarr").to_numpy(), cells)
    assert (
        run("bound toy.zarr").split("\n")[1:]
        == run("bound toy.csv --values correct").split("\n")[1:]
    )


def test_stored_partitions(run):
    dscomb.Partitions.random(70, 20, 30).to_zarr("splits")
    line = "estimate toy.csv --values correct --partitions"
    assert run(f"{line} splits") == run(f"{line} 30 --train-size 20")
    with pytest.raises(SystemExit, match="holds Partitions, not ErrorMatrix"):
        run("estimate splits")


def test_every_format_holds_the_same_numbers(run, tmp_path):
    for suffix in ("zarr", "nc", "csv", "json"):
        run(f"compare toy.csv --values correct --draws 2 --partitions 100 --out r.{suffix}")
    expected = xr.load_dataset("r.nc")
    xr.testing.assert_identical(xr.open_zarr("r.zarr", consolidated=False).load(), expected)
    document = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    table = pd.read_csv("r.csv", converters={"value": float})
    for name in ("Q", "observable_epsilon", "delta"):
        assert np.array_equal(document["data_vars"][name]["data"], expected[name])
        assert np.array_equal(table.value[table.variable == name], expected[name].values.ravel())
    assert set(table.kind[table.variable == "predicted_epsilon"]) == {"heuristic"}
    assert set(table.kind[table.variable == "Q"]) == {"estimate", "upper bound"}
    assert set(table.kind[table.variable == "inversion_epsilon"]) == {"upper bound"}


def test_observable_bounds(run, matrix, tmp_path):
    line = "observable-bound toy.csv --values correct --n-test 50 --eta 1/10"
    options = "--method inversion permutational --partitions 90 --seed 3 --n-classifiers 1e3"
    for suffix in ("zarr", "nc", "csv"):
        out = run(f"{line} {options} --out r.{suffix}")
    both = {"method": ["inversion", "permutational"], "partitions": 90, "seed": 3}
    expected = dscomb.observable_bound(matrix, n_test=50, eta=0.1, n_classifiers=1000, **both)
    xr.testing.assert_identical(xr.load_dataset("r.nc"), expected)
    xr.testing.assert_identical(xr.open_zarr("r.zarr", consolidated=False).load(), expected)
    assert pd.read_csv("r.csv").kind.tolist() == ["upper bound", "upper bound", "exact"]
    assert "counts 1,000 classifiers: as given" in out
    assert "must not depend on the train rows" in out
    assert "9 classifiers: the number of columns" in run(line)
    assert "growth bound" in run("observable-bound toy.csv --label a --family stumps --n-test 9")
    run(f"{line} --n-classifiers {2**2000} --out r.json")
    document = json.loads((tmp_path / "r.json").read_text(), parse_constant=pytest.fail)
    assert document["coords"]["n_classifiers"]["data"] == [None]


def test_rademacher(run, matrix):
    for suffix in ("zarr", "csv", "json", "nc"):
        out = run(f"rademacher toy.csv --values correct --partitions 300 --seed 2 --out r.{suffix}")
    expected = dscomb.rademacher(matrix, partitions=300, seed=2)
    xr.testing.assert_identical(xr.load_dataset("r.nc"), expected)
    assert all(f"{value:.4f}" in out for value in expected.complexity.values.ravel())


def test_a_wide_table_goes_on_below(capsys):
    row = ["name", *(f"{n:.4f}" for n in range(12))]
    print_table(Console(width=80), "Title", ["", *"abcdefghijkl"], [row])
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert [line.split() for line in lines if "name" in line] == [row[:10], ["name", *row[10:]]]


def test_names_stay_text(run, matrix):
    dscomb.ErrorMatrix(matrix.bits, "=1+[bold]\x1b[2J").to_zarr("odd.zarr")
    assert run("bound odd.zarr --out odd.csv").startswith("=1+[bold]\\x1b[2J: 70 objects")
    assert pd.read_csv("odd.csv").dataset[0].startswith("'=1+")


def test_long_work_shows_progress_on_standard_error(run, monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    main(["bound", "toy.csv", "--values", "correct"])
    out, err = capsys.readouterr()
    assert "steps" in err
    assert "steps" not in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("estimate toy.csv", "--values"),
        ("estimate", "Name an input"),
        ("compare --values errors", "Name an input"),
        ("estimate absent.csv --values errors", "absent.csv"),
        ("estimate toy.csv toy.csv --values errors", "2 times"),
        ("estimate toy.csv --family stumps", "--label"),
        ("estimate toy.csv --values errors --train-size 70 --out new.nc", "train_size"),
        ("exact toy.csv --values errors", "beyond reach"),
        ("bound toy.csv --values errors --out small.csv", "already exists"),
        ("bound toy.csv --values errors --out result.txt", "must end in"),
        ("bound toy.csv --values errors --out toy.csv/r.nc", "not a writable folder"),
        ("convert toy.csv small.csv --values errors", "already exists"),
        ("observable-bound toy.csv --values errors --n-test 0", "n_test"),
        ("observable-bound toy.csv --values errors --n-test 5 --n-classifiers 8", "9 distinct"),
        ("bound .", "not a dscomb store"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SystemExit, match=message):
        run(line)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("option", ["--eps 1/0", "--train-size half", "--method best", "--eta 2"])
def test_failures_have_a_status_and_no_traceback(run, option):
    done = python("-m", "dscomb", "bound", "toy.csv", "--values", "errors", *option.split())
    assert done.returncode != 0
    assert option.split()[1] in done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout == ""
