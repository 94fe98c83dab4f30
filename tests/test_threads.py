"""Threads, forks, progress and Ctrl-C."""

import multiprocessing
import os
import pickle
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event, Timer

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tarry
from fuzz.calls import required
from fuzz.frames import fixes
from tarry import progress
from tarry.operators import OPERATORS
from tracks import reordered, wanderers


@pytest.fixture(scope="module")
def large():
    return wanderers(1, 200_000, 50)


def slow_call(rows):
    """Each fix of a moving track is tried against all those within the tolerance."""
    df = pd.DataFrame({"t": np.arange(rows), "x": np.arange(rows) * 200.0, "y": 0.0})
    tarry.stay(df, wkid="planar", tolerance=20_000)


@pytest.mark.parametrize("order", ["grouped", "feed", "shuffled"])
def test_the_number_of_threads_changes_no_bit(large, order, monkeypatch):
    df = reordered(large.drop_duplicates(["track_id", "t"]), order)
    expected = tarry.stay(df.sort_values(["track_id", "t"]))
    for threads in "1", "2", "7":
        monkeypatch.setenv("TARRY_THREADS", threads)
        pd.testing.assert_frame_equal(tarry.stay(df), expected, check_exact=True)


def test_an_impossible_thread_limit(large, monkeypatch):
    monkeypatch.setenv("TARRY_THREADS", "0")
    with pytest.raises(tarry.TarryError, match="TARRY_THREADS"):
        tarry.stay(large)


def test_calls_from_many_threads(large):
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(tarry.stay, [large] * 12))
    assert all(result.equals(tarry.stay(large)) for result in results)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_forked_child_has_threads_of_its_own(large):
    expected = tarry.stay(large)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(tarry.stay, [large]).get(timeout=60).equals(expected)


def test_ctrl_c_stops_a_call_that_would_take_minutes(large):
    # The timer can only run if the call releases the GIL.
    Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        slow_call(3_000_000)
    assert time.monotonic() - began < 30
    assert len(tarry.stay(large))


@pytest.mark.parametrize("watched", [True, False])
def test_progress_shows_only_to_a_person(watched, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    slow_call(30_000)
    assert ("rows/s" in capsys.readouterr().err) == watched


def fork_and(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(20)
    child.kill()
    child.join()
    return child.exitcode


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_fork_waits_for_a_thread_that_is_within_a_stream():
    class SlowRows(list):
        def __iter__(self):
            is_within.set()
            time.sleep(0.05)
            return super().__iter__()

    def finish():
        assert len(live.flush()) == 1

    is_within, live = Event(), tarry.Stream(tarry.stay)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(live.push, SlowRows({"t": t, "x": 0, "y": 0} for t in (0, 999)))
        is_within.wait()
        assert fork_and(finish) == 0


def test_threads_share_a_stream_and_fences_that_change():
    fences = tarry.Fences({-1: "POINT (0 0)"}, radius=5, wkid="planar")
    live = tarry.Stream(tarry.geofence, fences=fences, wkid="planar")

    def work(number):
        fix = {"uid": number, "t": 0, "x": 100.0 * (number + 1), "y": 0}
        fences.add(number, f"POINT ({fix['x']} 0)")
        copied = pickle.loads(pickle.dumps(fences))
        for own in fences, copied:
            assert [row["FENCE_ID"] for row in tarry.fence_join([fix], own, wkid="planar")] == [
                number
            ]
        return live.push(fix | {"x": 0.0})

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as threads:
            events = [event for own in threads.map(work, range(120)) for event in own]
    finally:
        sys.setswitchinterval(interval)
    assert sorted((e["uid"], e["FENCE_ID"]) for e in events) == [(n, -1) for n in range(120)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_every_operator_from_many_threads_and_from_children_forked_meanwhile():
    df = fixes(Random(0), 400)

    def run_all():
        return [own(df, **required(own)) for own in OPERATORS.values()]

    def check():
        assert run_all() == expected

    expected = run_all()
    with ThreadPoolExecutor(6) as threads:
        checks = [threads.submit(check) for _ in range(12)]
        assert [fork_and(check) for _ in range(3)] == [0] * 3
    assert [own.exception() for own in checks] == [None] * 12


@pytest.mark.parametrize("order", ["feed", "shuffled"])
@pytest.mark.parametrize("position", ["last", "interpolate"])
@pytest.mark.parametrize(
    ("join", "options"),
    [
        (tarry.range_join, {"radius": 300}),
        (tarry.range_count, {"radius": 300}),
        (tarry.knn_join, {}),
    ],
)
def test_threads_that_take_turns_at_ticks_change_no_bit(
    join, options, position, order, monkeypatch
):
    df = reordered(wanderers(2, 40_000, 400), order)
    sides = [df[(df.track_id % 4 == 0) == asks] for asks in (False, True)]
    results = []
    for threads, method in ("1", "scuba"), ("2", "grid"), ("5", "auto"):
        monkeypatch.setenv("TARRY_THREADS", threads)
        results.append(join(*sides, every=25, position=position, method=method, **options))
    assert len(results[0]) > 1000
    assert all(result.equals(results[0]) for result in results)


def test_clusters_keep_their_ids_when_threads_take_turns(monkeypatch):
    # Silences of all tracks end every lineage.
    df = wanderers(2, 40_000, 400).eval("t = t + t // 3000 * 1000")
    results = []
    for threads in "1", "4":
        monkeypatch.setenv("TARRY_THREADS", threads)
        results.append(tarry.moving_clusters(pa.table(df), every=25, cluster_dist=500))
    assert 100 < len(results[0]["CLUSTER_ID"].unique()) < len(results[0]) / 2
    assert results[0].equals(results[1])


def test_a_tick_too_large_to_run_beside_others_is_still_answered(monkeypatch):
    pair = pd.DataFrame({"uid": [0, 1] * 20_000, "t": np.arange(40_000) // 2 * 10})
    crowd = pd.DataFrame({"uid": np.arange(2, 2002), "t": 3000})
    df = pa.table(pd.concat([pair, crowd], ignore_index=True).assign(x=0.0, y=0.0))
    monkeypatch.setenv("TARRY_THREADS", "64")
    result = tarry.range_join(df, radius=1, every=10, max_gap=5, method="grid")
    assert len(result) == 2 * 19_999 + 2002 * 2001
    assert (np.diff(result["JOIN_TIME"]) >= 0).all()
