"""A report in the terminal, in saved files and in a browser."""

import base64
import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from selenium import webdriver

import dscomb
from dscomb.cli.commands import main

NAMES = [
    "<script>document.title = 'ran'</script>",
    '"><img src=x onerror="document.title = 1">',
    "=1+1",
    "[red]$x^2$ {{ 7 * 7 }}",
    "bell\x1b[31m",
    "模型 é",
]


@pytest.fixture
def table():
    correct = np.random.default_rng(2).random((120, 6)) < np.linspace(0.8, 0.6, 6)
    ids = pd.Index([f"repo{i % 12}__{i}" for i in range(120)], name="id")
    return pd.DataFrame(correct.astype(int), ids, NAMES)


@pytest.fixture
def run(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("scores.csv")

    def command(options, name="report"):
        main([name, "scores.csv", "--values", "correct", *options.split()])
        return capsys.readouterr().out

    return command


def test_the_command_answers_in_plain_words(run, table):
    out = run("")
    result = dscomb.report(dscomb.read_table("scores.csv", "correct"))
    assert out == dscomb.report_text(result) + "\n"
    words = " ".join(out.split())
    assert words.startswith("scores: 120 items (ids in column 'id'), 6 models")
    assert f"Winner {table.mean().idxmax()} Score {table.mean().max():.1%}" in words
    assert f"expect {1 - result.expected_error.item():.1%} on fresh items" in words
    assert f"range {1 - result.error_high.item():.1%} to {1 - result.error_low.item():.1%}" in words
    assert f"{result.tied.sum().item() - 1} other models could" in words
    for name, share in zip(NAMES[:2], result.win_share.values[0], strict=False):
        assert f"{share:.1%} yes {name}" in words
    assert "\x1b" not in out
    assert r"bell\x1b[31m" in out
    assert "does not cover" in out
    assert "BBC-CV" not in out


def test_saved_reports_read_back(run):
    for suffix in ("zarr", "nc", "json", "csv"):
        run(f"--out report.{suffix} --partitions 500")
    result = dscomb.report(dscomb.read_table("scores.csv", "correct"), partitions=500)
    for saved in (xr.open_zarr("report.zarr", consolidated=False), xr.load_dataset("report.nc")):
        xr.testing.assert_identical(saved.load(), result)
        assert dscomb.report_text(saved) == dscomb.report_text(result)
    assert xr.Dataset.from_dict(json.loads(Path("report.json").read_text())).equals(result)
    rows = pd.read_csv("report.csv", dtype=str).set_index("variable")
    assert float(rows.loc["expected_error", "value"]) == result.expected_error.item()
    assert rows.loc["win_share", "classifier"].tolist() == [*NAMES[:2], "'=1+1", *NAMES[3:]]
    assert rows.loc["gap_low", "value"].astype(float).min() < 0  # a number is no formula


def test_groups_reach_the_commands_that_can_use_them(run):
    assert "120 items (ids in column 'id') in 12 groups" in run("--group-before __")
    assert "on some groups" in run("--group-before __", "estimate")
    for name in ("bound", "exact", "compare"):
        with pytest.raises(SystemExit, match="refuses partitions by group"):
            run("--group-before __", name)


def test_outputs_are_checked_first_and_never_replaced(run, tmp_path):
    (tmp_path / "taken.html").write_text("mine")
    for options, message in [
        ("--html taken.html", "already exists"),
        ("--html scores.csv --overwrite", "must end in .html"),
        ("--plot picture.txt", "must end in"),
    ]:
        with pytest.raises(SystemExit, match=message):
            run(options + " --out never.json")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scores.csv", "taken.html"]
    assert (tmp_path / "taken.html").read_text() == "mine"


@pytest.mark.parametrize("command", ["estimate", "sc-graph"])
def test_other_commands_plot(command, run, tmp_path):
    assert "6 classifiers" in run("--plot picture.svg --out result.csv", command)
    assert ElementTree.parse(tmp_path / "picture.svg").getroot().tag.endswith("svg")


def test_a_long_list_of_models_is_cut_short():
    cells = np.random.default_rng(0).random((60, 300)) < 0.5
    result = dscomb.report(dscomb.ErrorMatrix.from_errors(cells), partitions=500)
    text = dscomb.report_text(result)
    assert f"Winner                   column {cells.sum(axis=0).argmin()}\n" in text
    assert "Not shown: 275 models" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.fixture
def browser(tmp_path):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "disable-dev-shm-usage",
    ]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.add_argument(f"--user-data-dir={tmp_path / 'profile'}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


def test_the_page_in_a_browser(run, browser, table, tmp_path):
    assert "BBC-CV" in run("--html page.html --out report.nc")
    result = xr.load_dataset("report.nc")
    browser.get((tmp_path / "page.html").as_uri())

    def each(selector, expression):
        script = f"return [...document.querySelectorAll('{selector}')].map(e => {expression})"
        return browser.execute_script(script)

    assert browser.title == "How much is luck? scores"
    assert each(".summary", "e.innerText") == [result.summary.item()]
    shown = [name.replace("\x1b", r"\x1b") for name in NAMES]
    assert sorted(each("td:last-child", "e.innerText")) == sorted(shown)
    assert each("script", "1") == []
    assert [width > 400 for width in each("img", "e.naturalWidth")] == [True] * 4
    picture = base64.b64decode(each("img", "e.src")[0].split(",")[1])
    assert NAMES[3] in "".join(ElementTree.fromstring(picture).itertext())
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    browser.set_window_size(500, 800)
    assert each("html", "e.scrollWidth <= e.clientWidth") == [True]
