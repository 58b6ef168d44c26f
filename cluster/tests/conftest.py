"""These tests need root. All that they start lives in network namespaces of their own."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from machines import Machine
from processes import DSCOMB

from dscomb import clusters

PACKAGES = {
    "ip": "iproute2",
    "nsenter": "util-linux",
    "munged": "munge",
    "sbatch": "slurm-client",
    "slurmctld": "slurmctld",
    "slurmd": "slurmd",
}


@pytest.fixture(scope="session", autouse=True)
def prerequisites():
    if os.geteuid():
        pytest.fail("These tests make network namespaces, and need root.", pytrace=False)
    if missing := [package for tool, package in PACKAGES.items() if not shutil.which(tool)]:
        pytest.fail(f"Run: apt-get install {' '.join(missing)}", pytrace=False)


@pytest.fixture(scope="module")
def new_machine():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Machine())


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys") / "it's $(ours)"  # a shell must keep this as text
    clusters.make_certificates(folder)
    return folder


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    """A command's arguments, and what it prints on threads."""
    table = tmp_path_factory.mktemp("data") / "errors.csv"
    pd.DataFrame(np.random.default_rng(0).random((300, 50)) < 0.3).astype(int).to_csv(table)
    arguments = ["estimate", str(table), "--values=errors", "--partitions=2000000"]
    return arguments, subprocess.check_output([*DSCOMB, *arguments], text=True)
