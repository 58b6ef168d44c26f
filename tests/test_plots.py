"""What the plots draw is what the results hold."""

import re
import sys
import warnings
from io import BytesIO
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg

import dscomb
from dscomb import ErrorMatrix, plot
from dscomb.methods.problem import KINDS
from dscomb.results.export import result_writer
from dscomb.studies.plots import panels, plot_writer
from dscomb.studies.plots.graph_layout import count_crossings, place_vertices
from dscomb.studies.plots.names import row_names
from dscomb.studies.plots.style import look, power_of_ten

CELLS = np.random.default_rng(3).random((120, 20)) < np.linspace(0.2, 0.7, 20)
MATRICES = {
    "all": ErrorMatrix.from_errors(pd.DataFrame(CELLS).add_prefix("m")),
    "few": ErrorMatrix.from_errors(pd.DataFrame(CELLS[:90, 3:6]).add_prefix("n")),
}
CHAIN = ErrorMatrix.from_errors(np.arange(12)[:, None] < np.arange(2, 7))


@pytest.fixture(scope="module")
def report():
    return dscomb.report(MATRICES, details=True, partitions=500)


@pytest.fixture(scope="module")
def compared():
    return dscomb.compare(MATRICES["all"], methods=["mc", "vc", "sc"], draws=3, partitions=500)


@pytest.fixture(scope="module")
def layered():
    return dscomb.bound(MATRICES, method=["vc", "sc"], by_layer=True)


@pytest.fixture(autouse=True)
def without_pyplot(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)


def lines(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def legend(axes):
    return [text.get_text() for text in axes.figure.legends[0].get_texts()]


def rows(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def svg_texts(content):
    return [each.text for each in ElementTree.fromstring(content).findall(".//{*}text")]


def test_Q_is_drawn_capped_with_kinds_and_intervals(compared):
    [axes] = plot(compared.isel(eps=slice(None, None, -1)), "Q").axes
    assert legend(axes) == ["mc: estimate, 95% interval", "vc: upper bound", "sc: upper bound"]
    for label, points in lines(axes).items():
        Q = compared.Q.squeeze().sel(approach=label.split(":")[0])
        assert 10 ** points[:, 1] == pytest.approx(Q.values[: len(points)])
        assert points[:, 0].tolist() == Q.eps.values[: len(points)].tolist()
    x, y = axes.collections[0].get_paths()[0].vertices.T
    mc = compared.squeeze().sel(approach="mc").isel(eps=2)
    assert sorted(10 ** y[x == mc.eps.item()]) == pytest.approx([mc.Q_low.item(), mc.Q_high.item()])


def test_Q_goes_below_the_smallest_float():
    result = dscomb.bound(ErrorMatrix.from_errors(np.arange(4000)[:, None] % 2), eps=[0.1, 0.9])
    [axes] = plot(result, "Q").axes
    [points] = lines(axes).values()
    assert axes.get_ylim()[0] < points[1, 1] == result.log10_Q.values.min() < -400
    assert [power_of_ten(n) for n in (0, -2, -400, np.log10(2e-7))] == [
        "1",
        "0.01",
        "10⁻⁴⁰⁰",
        "2×10⁻⁷",
    ]


def test_each_approach_has_its_own_colour():
    assert len({look(name)["color"] for name in KINDS}) == len(KINDS)


def test_layers_add_up_to_the_bound(layered):
    figure = plot(layered, "layers")
    for axes, name in zip(figure.axes, MATRICES, strict=True):
        at = layered.sel(dataset=name, eps=float(axes.get_ylabel().split()[-1]), approach="sc")
        points = lines(axes)["sc: upper bound"]
        assert 10 ** points[:, 1] == pytest.approx(at.layer_Q.sel(layer=points[:, 0]).values)
        assert (10 ** points[:, 1]).sum() == pytest.approx(10 ** at.log10_Q.item())


def test_many_layers_are_summed_in_runs(layered):
    parts = np.random.default_rng(0).random(500_000)
    one = layered.isel(dataset=0, approach=0, eps=3).drop_dims("layer")
    [axes] = plot(one.assign(layer_Q=xr.DataArray(parts, {"layer": range(500_000)})), "layers").axes
    assert 10 ** axes.lines[0].get_ydata() == pytest.approx(parts.reshape(200, -1).sum(axis=1))
    assert "2,500 layers" in axes.get_xlabel()


def test_observable_values_stand_beside_the_whole_sample(compared):
    [axes] = plot(compared, "observable").axes
    at = compared.squeeze().sel(eta=0.05, approach="mc")
    whole, observed, predicted = (line.get_xdata() for line in axes.lines[:3])
    assert whole == at.epsilon.item()
    assert observed[1] == np.median(at.observable_epsilon)
    assert predicted[1] == np.median(at.predicted_epsilon)
    assert axes.lines[-1].get_xdata()[1] == np.median(at.delta)
    assert rows(axes)[3:5] == ["inversion: upper bound", "permutational: upper bound"]


def test_observable_bound_and_rademacher():
    result = dscomb.observable_bound(CHAIN, n_test=12, eta=[0.1, 0.01])
    [axes] = plot(result).axes
    expected = np.c_[[-2, -1], result.epsilon.values.ravel()[::-1]]
    assert lines(axes)["inversion: upper bound"] == pytest.approx(expected)
    result = dscomb.rademacher(CHAIN, partitions=200).squeeze()
    [axes] = plot(result).axes
    assert lines(axes)["discrepancy: estimate"].tolist() == [[result.complexity[1], 1]]
    assert list(axes.lines[0].get_xdata()) == [result.complexity_low[0], result.complexity_high[0]]


def test_the_graph_has_its_edges_and_layers():
    cube = dscomb.sc_graph(ErrorMatrix.from_errors((np.arange(8) >> np.arange(3)[:, None]) & 1))
    edges, dots = plot(cube).axes[0].collections
    vertex = {tuple(point): i for i, point in enumerate(dots.get_offsets().tolist())}
    drawn = {tuple(vertex[tuple(end)] for end in ends) for ends in edges.get_segments()}
    assert drawn == {(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1}
    assert [y for _, y in vertex] == [n.bit_count() for n in range(8)]
    with pytest.raises(ValueError, match="selected or reordered"):
        plot(cube.isel(classifier=slice(1, None)))
    with pytest.raises(ValueError, match="501 vertices, and a plot takes 500"):
        plot(dscomb.sc_graph(ErrorMatrix.from_errors(np.eye(501))))
    assert len(plot(dscomb.sc_graph(CHAIN.take([0]))).axes[0].collections[1].get_offsets()) == 1


@settings(max_examples=15)
@given(st.lists(st.integers(0, 63), min_size=1, max_size=30))
def test_layouts_keep_vertices_apart_and_count_their_crossings(columns):
    graph = dscomb.sc_graph(ErrorMatrix.from_errors((columns >> np.arange(6)[:, None]) & 1))
    layers, lower, upper = graph.errors.values, graph.edge_lower.values, graph.edge_upper.values
    x = place_vertices(layers, lower, upper)
    for a, b in combinations(range(len(x)), 2):
        assert layers[a] != layers[b] or abs(x[a] - x[b]) > 0.999
    crossings = sum(
        layers[a] == layers[c] and (x[a] - x[c]) * (x[b] - x[d]) < 0
        for (a, b), (c, d) in combinations(zip(lower, upper, strict=True), 2)
    )
    assert count_crossings(layers, lower, upper, x) == crossings


def test_a_shuffled_zigzag_is_drawn_without_crossings():
    labels = np.arange(30) % 3 == 0
    thresholds = np.random.default_rng(0).permutation(31)
    graph = dscomb.sc_graph(ErrorMatrix.from_predictions(np.c_[:30] < thresholds, labels))
    shape = graph.errors.values, graph.edge_lower.values, graph.edge_upper.values
    assert (
        count_crossings(*shape, place_vertices(*shape)) == 0 < count_crossings(*shape, np.r_[:31])
    )


def test_a_report_shows_the_best_models_of_each_dataset(report):
    figure, one = plot(report), report.sel(dataset="all")
    scores, wins, by_models, by_items, few_scores, *_ = figure.axes
    best = one.error_rate.to_series().dropna().sort_values(kind="stable")[:12]
    assert rows(scores)[2:] == best.index.tolist()
    assert sorted(rows(few_scores)[2:]) == ["n0", "n1", "n2"]
    drawn, is_tied = lines(scores), one.tied.sel(classifier=best.index.tolist()).values == 1
    assert drawn["winner"].tolist() == [[100 * (1 - one.observed_error), 2]]
    assert drawn["tied with the winner"][:, 0] == pytest.approx(100 * (1 - best[is_tied][1:]))
    assert drawn["behind the winner"][:, 0] == pytest.approx(100 * (1 - best[~is_tied]))
    assert drawn["Winner on fresh items"][0, 0] == 100 * (1 - one.expected_error)
    ends = [100 * (1 - one[end].item()) for end in ("error_high", "error_low")]
    assert scores.lines[0].get_xdata().tolist() == ends
    shares = one.win_share.to_series()
    bars = dict(zip(rows(wins), (bar.get_width() for bar in wins.patches), strict=True))
    assert bars == shares[shares > 0].to_dict()
    for axes, name in (by_models, "luck_by_models"), (by_items, "luck_by_train_size"):
        curve = one[name].to_series().dropna()
        assert lines(axes)[name] == pytest.approx(np.c_[curve.index, 100 * curve])


def test_the_wins_of_unlisted_models_are_summed():
    result = dscomb.report(ErrorMatrix.from_errors(np.eye(40)), partitions=500)
    [axes] = plot(result, "wins").axes
    assert rows(axes)[12:] == ["All other models"]
    assert sum(bar.get_width() for bar in axes.patches) == pytest.approx(1)


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_a_reloaded_result_draws_the_same(report, compared, suffix, tmp_path):
    for i, result in enumerate([report.isel(dataset=[0]), compared]):
        path = tmp_path / f"{i}{suffix}"
        result_writer(path, overwrite=False)(result)
        with (
            xr.open_zarr(path, consolidated=False)
            if suffix == ".zarr"
            else xr.open_dataset(path) as again
        ):
            for ours, theirs in zip(plot(result).axes, plot(again).axes, strict=True):
                np.testing.assert_equal(lines(ours), lines(theirs))
                assert rows(ours) == rows(theirs)


def test_a_result_narrowed_to_single_values_keeps_its_panels(report, compared, layered):
    for result, count in [(report, 4), (compared, 3), (layered, 3)]:
        figure = plot(result.isel(dict.fromkeys(result.dims, 0)))
        assert len(figure.axes) == count
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_merged_results_leave_out_what_an_approach_lacks():
    parts = [dscomb.exact(CHAIN), dscomb.bound(CHAIN, by_layer=True)]
    merged = xr.merge(parts, join="outer", compat="no_conflicts", combine_attrs="drop")
    Q, _, layers = plot(merged).axes
    assert list(lines(Q)) == ["exact: exact", "sc: upper bound"]
    assert list(lines(layers)) == ["sc: upper bound"]


def test_names_stay_text():
    names = [
        "$x^$",
        r"a\$b\frac",
        "_hidden",
        "<b>&amp;</b>",
        "模型 🙂",
        "a\x00\n\u202e\ud7ff",
        "W" * 500,
    ]
    table = pd.DataFrame(CELLS[:, : len(names)], columns=names)
    result = dscomb.report({"$\\bad{$ 数据\x1b": ErrorMatrix.from_errors(table)}, partitions=100)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        texts = svg_texts(panels(result)[0][2])
        figure = plot(result, "scores")
        FigureCanvasAgg(figure).print_figure(BytesIO(), bbox_inches="tight")  # as a notebook does
    assert {*names[:5], r"a\x00\n\u202e\ud7ff"} <= set(texts)
    assert max(map(len, texts)) < 60
    assert figure.axes[0].texts[0].get_text().startswith("$\\bad{$ 数据\\x1b: 120 items")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.lists(st.sampled_from("aW /$\n\0\u200d\u2028模🙂")), st.integers(1, 30)))
)
def test_any_name_fits_a_row(pieces):
    for name in row_names("".join(letters) * times for letters, times in pieces):
        assert len(name.splitlines()) <= 2
        assert all(len(line) <= 40 for line in name.splitlines())
        assert re.sub("[\n\u200c\u200d]", "", name).isprintable()


def test_names_that_differ_only_in_the_middle_stay_apart():
    assert len(set(row_names(f"{'a' * 50}{i}{'b' * 50}" for i in range(3)))) == 3


def test_panels_are_the_same_whatever_the_settings(report):
    one = report.isel(dataset=1)
    first = panels(one)
    with mpl.rc_context({"text.usetex": True, "svg.fonttype": "path", "lines.linewidth": 9}):
        before = mpl.rcParams.copy()
        assert panels(one) == first
        assert dict.__eq__(mpl.rcParams, before)
    for title, description, content in first:
        assert ElementTree.fromstring(content).get("width") == "504pt"
        assert not re.search(
            r"ε|eps|classifier|object", " ".join([title, description, *svg_texts(content)])
        )
    with pytest.raises(ValueError, match="one dataset, not for 2"):
        panels(report)


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_files(name, start, tmp_path):
    result, path = dscomb.bound(CHAIN).drop_dims("eta"), tmp_path / "new" / name
    plot_writer(path, overwrite=False)(result)
    content = path.read_bytes()
    assert content.startswith(start)
    with pytest.raises(FileExistsError, match="--overwrite"):
        plot_writer(path, overwrite=False)
    path.write_bytes(b"")
    plot(result, path=path, overwrite=True)
    assert path.read_bytes() == content


def test_a_callers_own_pdf_is_that_of_a_plain_figure(monkeypatch):
    figure, files = plot(dscomb.rademacher(CHAIN, partitions=200)), [BytesIO(), BytesIO()]
    figure.set_layout_engine("none")
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(files[0], format="pdf", metadata={"CreationDate": None})
        monkeypatch.delattr(type(figure), "draw")
        figure.savefig(files[1], format="pdf", metadata={"CreationDate": None})
    assert files[0].getvalue() == files[1].getvalue()


def test_refusals(layered, tmp_path):
    for arguments, message in [
        ((layered.Q,), "not DataArray"),
        ((xr.Dataset(),), "nothing to plot"),
        ((layered.isel(dataset=[]),), "nothing to plot"),
        ((layered, "pie"), "'pie' is unknown. This result has: Q, epsilon, layers"),
        ((layered, ["Q", "observable"]), "needs a result of compare"),
        ((layered.expand_dims(run=2),), "dimension 'run'"),
        ((layered.isel(dataset=[0] * 34),), "102 panels"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot(*arguments)
    with pytest.raises(ValueError, match=r"must end in \.png, \.svg, \.pdf"):
        plot_writer(tmp_path / "a.jpg", overwrite=True)
