"""Timed leases in statistics, metrics, alerts and traces."""

import asyncio
import json
import re
import time
from collections import defaultdict
from itertools import combinations, pairwise, permutations
from pathlib import Path

import pytest
import sluice
from conftest import ROOT, check_metrics, installed, run, until

# What Chrome's trace format requires of each phase that Sluice writes, beside "ph", "pid" and "name".
REQUIRED = {"M": {"args"}, "X": {"tid", "ts", "dur"}, "b": {"cat", "id", "ts"}, "e": {"cat", "id", "ts"}}


def use(pool, priority, tags):
    before = pool.stats(priority).latency.count
    for tag in tags:
        with pool.acquire(priority) as stream:
            stream.tag(tag)
            stream.synchronize()
    until(lambda: pool.stats(priority).latency.count == before + len(tags))


def tracks_of(pool, may_nest=False):
    """Checks the trace's format, and returns the slices of each track by its name."""
    events = json.loads(pool.trace())["traceEvents"]
    assert all(REQUIRED[event["ph"]] | {"pid", "name"} <= event.keys() for event in events)
    begun, ended = ({event["id"]: event["ts"] for event in events if event["ph"] == phase} for phase in "be")
    assert begun.keys() == ended.keys()
    assert all(begun[key] <= ended[key] for key in begun)
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], e["dur"])):
        assert event["dur"] >= 0
        tracks[names[event["tid"]]].append(event)
    # Perfetto drops a slice that overlaps part of another.
    for track in tracks.values():
        spans = [(event["ts"], event["ts"] + event["dur"]) for event in track]
        assert not any(a < c < b < d for (a, b), (c, d) in combinations(spans, 2))
        assert may_nest or all(end <= start for (_, end), (start, _) in pairwise(spans))
    return tracks


def tags_of(track):
    return [event["args"]["tag"] for event in track if event["cat"] == "run"]


@pytest.mark.parametrize("kind", ["ring", "lease"])
def test_trace_has_a_track_for_each_stream_and_one_for_pauses(kind):
    with sluice.Pool(backend="host", kind=kind, size=1, urgent_size=1, isolation="pause", sample=1) as pool:
        use(pool, "normal", ["a", "b"])
        use(pool, "urgent", ['"quoted" \\ é', "two\nlines"])
        tracks = tracks_of(pool)
    assert tracks.keys() == {"normal 0", "urgent 0", "pauses"}
    assert tags_of(tracks["normal 0"]) == ["a", "b"]
    assert tags_of(tracks["urgent 0"]) == ['"quoted" \\ é', "two\\x0Alines"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_rings_leases_that_overlap_are_nested_or_drawn_in_turn(order):
    with sluice.Pool(backend="host", kind="ring", size=1, sample=1) as pool:
        streams = []
        for tag in "abc":
            streams.append(pool.acquire(tag=tag))
            time.sleep(0.001)
        for count, number in enumerate(order):
            streams[number].release()
            until(lambda count=count: pool.stats().latency.count > count)
        runs = [event for event in tracks_of(pool, may_nest=True)["normal 0"] if event["cat"] == "run"]
    assert sorted(tags_of(runs)) == ["a", "b", "c"]
    assert all(run["dur"] == run["args"]["run_us"] for run in runs if run["name"] == "a")


def test_trace_keeps_only_the_latest_leases():
    with sluice.Pool(backend="host", size=1, sample=1) as pool:
        use(pool, "normal", [str(i) for i in range(2100)])
        assert tags_of(tracks_of(pool)["normal 0"]) == [str(i) for i in range(2100 - 2048, 2100)]


def test_trace_of_a_pool_that_times_nothing_is_empty():
    with sluice.Pool(backend="host") as pool:
        pool.acquire().release()
        assert not tracks_of(pool)


def test_dump_shows_the_tag():
    with sluice.Pool(backend="host", kind="lease") as pool, pool.acquire() as stream:
        stream.tag("request 7")
        assert "request 7" in pool.dump()


def test_bad_tags_are_refused():
    with sluice.Pool(backend="host") as pool:
        with pool.acquire() as stream:
            with pytest.raises(sluice.InvalidError, match="at most 63 bytes"):
                stream.tag("é" * 32)
            with pytest.raises(TypeError):
                stream.tag(7)
        with pytest.raises(sluice.InvalidError, match="given back"):
            stream.tag("late")


@pytest.mark.parametrize("is_async", [False, True])
def test_acquire_takes_a_tag_and_keeps_no_lease_if_that_is_refused(is_async):
    async def acquire_async(*arguments, **keywords):
        return await pool.acquire_async(*arguments, **keywords)

    def acquire(*arguments, **keywords):
        if is_async:
            return asyncio.run(acquire_async(*arguments, **keywords))
        return pool.acquire(*arguments, **keywords)

    with sluice.Pool(backend="host", kind="lease", size=1) as pool:
        with acquire(tag="by keyword"):
            assert "by keyword" in pool.dump()
        with acquire("normal", None, "by place"):
            assert "by place" in pool.dump()
        acquire(tag=None).release()
        for tag, error, part in [
            ("é" * 32, sluice.InvalidError, "at most 63 bytes"),
            ("a\0b", ValueError, "null character"),
            (7, TypeError, "a tag is a str or None, not 7"),
        ]:
            with pytest.raises(error, match=part):
                acquire(tag=tag)
            assert pool.stats().leased == 0
        with pytest.raises(TypeError, match="did you mean 'tag'"):
            acquire(tags="a")


def test_task_that_had_to_wait_gets_its_tag_or_gives_the_lease_back():
    async def wait_for_the_stream(pool, tag):
        with pool.acquire():
            task = asyncio.ensure_future(pool.acquire_async(tag=tag))
            while pool.stats().waiting == 0:
                await asyncio.sleep(0)
        with await task:
            return pool.dump()

    with sluice.Pool(backend="host", kind="lease", size=1) as pool:
        assert "waited" in asyncio.run(wait_for_the_stream(pool, "waited"))
        with pytest.raises(sluice.InvalidError, match="at most 63 bytes"):
            asyncio.run(wait_for_the_stream(pool, "x" * 64))
        assert pool.stats().leased == 0


def test_alert_rules_fire_when_they_should_and_use_metrics_that_exist():
    rules = ROOT / "examples/alerts.yml"
    run(installed("promtool"), "check", "rules", rules)
    run(installed("promtool"), "test", "rules", Path(__file__).with_name("alerts_test.yml"))
    with sluice.Pool(backend="host", kind="lease", urgent_goal_us=10**9) as pool:
        use(pool, "urgent", [""])
        text = sluice.metrics(pool)
    check_metrics(text)
    assert re.search(r'^sluice_latency_seconds_count{.*"urgent"} 1$', text, re.M)
    assert set(re.findall(r"(sluice_\w+)[\[ ]", rules.read_text())) <= set(re.findall(r"^\w+", text, re.M))
