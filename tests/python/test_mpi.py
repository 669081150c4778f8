"""Under a real launcher."""

import os

import pytest
from conftest import built, installed, run


def mpirun(*command):
    permissions = (
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    )
    return run(
        installed("mpirun"), "-n", "3", *command, env=os.environ | dict.fromkeys(permissions, "1")
    ).stdout


def test_mpi_example_runs_under_mpirun():
    output = mpirun(built("examples/ranks"))
    assert output.count(" of 3 has ") == 3 and "the sum is 500000500000" in output


@pytest.mark.usefixtures("simulated_gpus")
def test_ranks_under_mpirun_take_the_devices_in_turn():
    output = mpirun("sh", "-c", '"$0" info device=rank | grep "^device "', built("tools/sluice"))
    assert sorted(line.split()[1] for line in output.splitlines()) == ["0", "0", "1"]
