"""sluice tune -- COMMAND"""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import built, run, until

# It writes what a pool would, so that a test decides each setting's figures. `then` may change them.
REPORTER = """
import json, os, sys, time
given = {text!r} | {{k[12:].lower(): v for k, v in os.environ.items() if k.startswith("SLUICE_POOL_")}}
size, isolation = int(given.get("size", 16)), given.get("isolation", "none")
kept = int(given.get("urgent_sms" if isolation == "compute" else "reserve_sms", 0))
jobs, latency, timeouts, idle_seconds, burst = 100, 100, 0, 0, 0
{then}
lines = [{{"options": " ".join(f"{{key}}={{value}}" for key, value in given.items())}}]
for second in range(11):
    # Warm-up is slow, and must not count.
    urgent = [] if second == 0 else [10**6 if second == 1 else latency] * 20
    # Nor must a backlog that the program throws away as it stops.
    totals = {{"jobs": second * jobs + (10**6 if second == 10 else 0), "urgent_timeouts": second * timeouts}}
    lines.append({{"at_us": (idle_seconds + second) * 10**6, **totals, "paused_us": 0, "urgent_us": urgent}})
if idle_seconds:
    lines.insert(1, lines[1] | {{"at_us": 0, "urgent_us": [1]}})
    lines.append(lines[-1] | {{"at_us": 3 * idle_seconds * 10**6, "urgent_us": [1]}})
lines[1]["urgent_us"] += [1] * burst
with open(os.environ["SLUICE_REPORT_DIR"] + "/pool-a", "w") as file:
    file.write("".join(json.dumps(line) + "\\n" for line in lines) + '{{"at_us": 1')
"""


def tune(*arguments, **settings):
    return run(built("tools/sluice"), "tune", *arguments, **settings)


def reporter(then="", **text):
    """The keywords are the program's own options, which variables override as in sluice_pool_open."""
    return "--", sys.executable, "-S", "-c", REPORTER.format(then=then, text=text)


def program(*arguments):
    return "--", built("tests/process/tuned_program"), *arguments


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_it_tunes_an_unchanged_program_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = tune("backend=host", "--chart", tmp_path / "chart.svg", *program())
    assert "as it stands" in done.stderr
    assert "isolation none" in done.stdout and "isolation pause" in done.stdout
    assert "overrides" not in done.stderr and "warn" not in done.stderr
    run("sh", "-ec", f'{done.stdout}\n[ "$SLUICE_POOL_BACKEND" = host ]; exec "$0"', program()[1])
    assert ElementTree.parse(tmp_path / "chart.svg").findall("{*}circle")
    assert [path.name for path in tmp_path.iterdir()] == ["chart.svg"]


@pytest.mark.usefixtures("simulated_gpus")
def test_climb_finds_the_full_sweeps_pick_in_few_runs():
    figures = """
jobs = {1: 500, 2: 800, 4: 900, 8: 1000}.get(size, 950) - 2 * kept
latency = 300 if isolation != "pause" else 200 if kept < 16 else 100
"""
    command = reporter(figures, isolation="pause", reserve_sms=32)
    runs = [tune("backend=cuda", "--goal", "150us", "--json", *flags, *command) for flags in ([], ["--full"])]
    assert not any("overrides" in done.stderr for done in runs)
    quick, full = (json.loads(done.stdout) for done in runs)
    assert 0 in {trial["reserve_sms"] for trial in quick["trials"]}
    for pick in quick["pick"], full["pick"]:
        assert (pick["isolation"], pick["size"], pick["reserve_sms"]) == ("pause", 8, 16)
        assert (pick["jobs_a_second"], pick["urgent_p99_us"]) == (pytest.approx(968), 100)
    assert len(quick["trials"]) < len(full["trials"]) / 4
    assert {trial["submit"] for trial in full["trials"]} == {"direct"}


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_goal_is_by_default_half_again_the_lowest_p99_of_the_first_round(flags):
    figures = "jobs, latency = size, 100 + 6 * size + 900 * (isolation == 'none')"
    report = json.loads(tune("backend=host", "--json", *flags, *reporter(figures, kind="lease")).stdout)
    assert (report["goal_us"], report["pick"]["size"]) == (1.5 * 124, 8)


# One run of that size differs.
BY_CHANCE = """
jobs, latency = {{4: 100, 8: 200}}.get(size, 50), {{8: 140}}.get(size, 100)
if size == {size}:
    open(f"{{len(os.listdir())}}", "w").close()
    if len(os.listdir()) == {run}:
        {difference}
"""


@pytest.mark.parametrize(
    ("size", "run", "difference", "goal", "pick"),
    [
        (4, 1, "latency = 50", [], 8),
        (8, 1, "latency = 170", ["--goal", "150us"], 8),
        (8, 2, "latency = 5000", ["--goal", "150us"], 8),
        (8, 1, "latency = 110", ["--goal", "120us"], 4),
        (8, 2, "timeouts = 20", ["--goal", "150us"], 4),
    ],
    ids=["lucky goal", "unlucky best", "unlucky repeat", "lucky leader", "timeouts in one run"],
)
def test_pick_rests_on_three_runs_where_it_is_close(tmp_path, size, run, difference, goal, pick):
    command = reporter(BY_CHANCE.format(size=size, run=run, difference=difference), kind="lease")
    report = json.loads(tune("backend=host", "--no-pause", "--json", *goal, *command, cwd=tmp_path).stdout)
    assert report["pick"]["size"] == pick
    assert [trial["runs"] for trial in report["trials"] if trial["size"] == size] == [3]


@pytest.mark.usefixtures("simulated_gpus")
def test_reserve_grows_no_further_once_it_has_cost_the_lead():
    figures = "jobs, latency = 1000 - 20 * kept - 10 * (size != 4), 100 if isolation == 'pause' else 900"
    report = json.loads(tune("backend=cuda", "--json", *reporter(figures, kind="lease")).stdout)
    assert {trial["reserve_sms"] for trial in report["trials"] if trial["isolation"] == "queue"} == {0, 8}


def test_search_that_the_limit_ends_says_so_and_is_compared_with_the_first_run():
    figures = "jobs = 100 * size\nif size not in (4, 16): time.sleep(100)"
    done = tune("backend=host", "--no-pause", "--limit", "4s", *reporter(figures, kind="lease"))
    assert "dropped: it had not ended at the --limit of 4 s" in done.stdout
    assert "ended the search early" in done.stderr
    assert "with 1600 jobs/s, which beats the pick's 400" in done.stderr


def test_limit_that_ends_the_only_candidate_is_named():
    command = reporter("if size == 4: time.sleep(100)", kind="lease")
    assert "raise --limit" in tune("backend=host", "--no-pause", "--limit", "2s", *command, status=1).stderr


@pytest.mark.parametrize("change", ["idle_seconds = 30", "burst = 1000"])
def test_stray_requests_and_a_burst_of_warm_up_are_left_out(change):
    command = reporter(change, kind="lease")
    report = json.loads(tune("backend=host", "--no-pause", "--json", *command).stdout)
    assert (report["pick"]["jobs_a_second"], report["pick"]["urgent_p99_us"]) == (pytest.approx(100), 100)


def test_candidate_that_sheds_urgent_requests_neither_wins_nor_sets_the_goal():
    figures = "if size != 2: jobs, latency, timeouts = 100 + size, 10, 20 if size == 4 else 0.1"
    report = json.loads(tune("backend=host", "--no-pause", "--json", *reporter(figures, kind="lease")).stdout)
    assert (report["pick"]["size"], report["goal_us"]) == (2, 150)
    [worst] = (trial for trial in report["trials"] if trial["size"] == 4)
    assert worst["urgent_timeout_percent"] == pytest.approx(50, abs=5) and not worst["meets_goal"]


def test_it_says_so_if_every_candidate_sheds():
    done = tune("backend=host", "--no-pause", *reporter("timeouts = 20", kind="lease"), status=1)
    assert "% timed out" in done.stdout and "urgent acquires timed out" in done.stderr


def test_program_with_a_lease_pool_never_gets_a_ring(monkeypatch):
    monkeypatch.setenv("SLUICE_POOL_KIND", "lease")
    report = json.loads(tune("backend=host", "--full", "--json", *reporter()).stdout)
    assert {trial["kind"] for trial in report["trials"]} == {"lease"}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("sys.exit('no good')", "exited with status 1"),
        ("os.kill(os.getpid(), 9)", "was ended by a signal: Killed"),
        ("import signal; signal.signal(15, signal.SIG_IGN); time.sleep(100)", "did not end within"),
    ],
)
def test_candidate_that_fails_or_hangs_is_reported_and_dropped(fault, reason):
    command = reporter(f"if (isolation, size) == ('pause', 4) and given['kind'] == 'ring': {fault}")
    done = tune("backend=host", "--run-limit", "2s", "--json", *command)
    report = json.loads(done.stdout)
    [dropped] = report["dropped"]
    assert reason in dropped["reason"] and reason in done.stderr
    assert ("| no good" in done.stderr) == ("no good" in fault)
    assert ("ring", "pause", 4) not in {(t["kind"], t["isolation"], t["size"]) for t in report["trials"]}


def test_it_says_why_a_program_cannot_be_tuned():
    for command, reason in [
        (("--", "true"), "made no pool"),
        (("--", "false"), "exited with status 1"),
        (("--", "./no such program"), "could not be started"),
        (program("", "0"), "sent no urgent work"),
        (program("size=2 isolation=none"), "there is nothing to tune"),
        (reporter("if 'size' in given: sys.exit(1)"), "failed under each candidate"),
    ]:
        done = tune("backend=host", *command, status=1)
        assert reason in done.stderr and not done.stdout


def test_option_that_the_program_overrides_is_named_once_and_kept():
    done = tune("backend=host", "--json", *program("size=3 queues=7"))
    assert done.stderr.count("overrides the variable for size, with 3") == 1
    assert done.stderr.count("overrides the variable for queues, with 7") == 1
    assert "max_size" not in done.stderr
    assert {trial["size"] for trial in json.loads(done.stdout)["trials"]} == {3}


def test_argument_that_the_program_overrides_is_named():
    done = tune("backend=host", "urgent_size=4", "--no-pause", *reporter("given['urgent_size'] = 1"))
    assert done.stderr.count("overrides the variable for urgent_size, with 1") == 1


def test_background_pool_that_ignores_the_variables_is_named():
    other_pool = """
totals = [{"at_us": second * 10**6, "jobs": 500 * second} for second in range(11)]
with open(os.environ["SLUICE_REPORT_DIR"] + "/pool-b", "w") as file:
    file.write("\\n".join(map(json.dumps, [{"options": "size=3"}, *totals])))
"""
    done = tune("backend=host", "--no-pause", *reporter(other_pool, kind="lease"))
    assert done.stderr.count("another pool, which overrides the variable for size, with 3") == 1


def test_overridden_max_size_is_named_and_no_candidate_passes_it():
    command = reporter("given['max_size'] = 6; jobs = size", kind="lease")
    done = tune("backend=host", "--no-pause", "--json", *command)
    assert done.stderr.count("overrides the variable for max_size, with 6") == 1
    assert json.loads(done.stdout)["pick"]["size"] == 6


@pytest.mark.usefixtures("simulated_gpus")
def test_queues_that_the_program_sets_for_the_runtime_are_named_and_kept():
    command = "--", "env", "CUDA_DEVICE_MAX_CONNECTIONS=8", program()[1], "size=2"
    done = tune("backend=cuda", "reserve_sms=0", "urgent_sms=8", "--no-pause", "--json", *command)
    assert done.stderr.count("overrides the variable for queues, with 8") == 1
    assert {trial["queues"] for trial in json.loads(done.stdout)["trials"]} == {8}


def test_variable_is_set_if_the_programs_own_text_differs():
    command = reporter(kind="lease", submit="graph")
    done = tune("backend=host", "submit=direct", "--no-pause", "--json", *command)
    report = json.loads(done.stdout)
    assert {trial["submit"] for trial in report["trials"]} == {"direct"}
    assert report["environment"]["SLUICE_POOL_SUBMIT"] == "direct"


@pytest.mark.parametrize("arguments", [["submit=direct"], []])
def test_overridden_submit_is_named_and_no_setting_is_run_twice(arguments):
    command = reporter(f"if {arguments} or 'size' in given: given['submit'] = 'graph'", kind="lease")
    done = tune("backend=host", *arguments, "--no-pause", *command)
    assert done.stderr.count("overrides the variable for submit, with graph") == 1
    labels = re.findall(r"\] (lease.*?)  ", done.stderr)
    assert labels and len(labels) == len(set(labels))


def test_arguments_reach_the_command_as_they_are(tmp_path):
    arguments = ["a b", "$HOME", "; touch x", "--json", "--", "size=1", "", "\udcff"]
    command = reporter(f"assert sys.argv[1:] == {arguments!a}")
    assert tune("backend=host", "--no-pause", *command, *arguments, cwd=tmp_path).stdout.startswith("#")
    assert not list(tmp_path.iterdir())


def test_pool_options_may_still_follow_two_dashes():
    assert "clients" in tune("--clients", "1", "--goal", "10s", "--limit", "4s", "--", "backend=host").stdout


def test_flags_that_describe_a_load_are_refused():
    assert "--clients" in tune("--clients", "1", "--", "true", status=2).stderr


def test_missing_command_is_refused():
    for forgetful in (["python3", "load.py"], ["--", "A=1", "python3"]):
        assert 'put "--" before it, and "env"' in tune(*forgetful, status=2).stderr
    assert 'no command follows "--"' in tune("backend=host", "--limit", "2s", "--", status=2).stderr
    assert "--run-limit is for" in tune("backend=host", "--limit", "2s", "--run-limit", "1s", status=2).stderr


def test_interrupt_ends_the_program_and_what_it_started(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    numbers = tmp_path / "numbers"
    command = "sh", "-c", 'sleep 100 & echo $$ $! >"$0.new"; mv "$0.new" "$0"; wait', numbers
    with subprocess.Popen([built("tools/sluice"), "tune", "--", *command]) as tuner:
        until(numbers.exists)
        tuner.send_signal(signal.SIGINT)
        assert tuner.wait(20) == -signal.SIGINT
    until(lambda: not any(map(is_running, numbers.read_text().split())))
    assert list(tmp_path.iterdir()) == [numbers]
