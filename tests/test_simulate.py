import numpy as np
import pytest
import tarry


def test_vehicles_keep_to_the_streets_and_head_for_their_junction():
    df = tarry.simulate(200, "20min", planar=True, group_size=4, size=2000)
    off_street = np.minimum(*(abs((axis + 100) % 200 - 100) for axis in (df.true_x, df.true_y)))
    assert off_street.max() < 1e-6
    ahead = np.hypot(df.destination % 11 * 200 - df.true_x, df.destination // 11 * 200 - df.true_y)
    assert ahead.max() <= 200 + 1e-6
    assert (df.x - df.true_x).std() == pytest.approx(10, rel=0.03)
    assert df.groupby(["timestamp", "convoy"]).true_x.agg(np.ptp).max() <= 50

    speeds = tarry.motion(df, x_field="true_x", y_field="true_y", wkid="planar").MOTION_SPEED
    assert 14 < speeds.max() <= 14 * 1.2
    assert 0.1 < (speeds == 0).mean() < 0.8


def test_a_seed_gives_the_same_traffic_on_any_threads(monkeypatch):
    df = tarry.simulate(500, "20min", seed=3)
    monkeypatch.setenv("TARRY_THREADS", "1")
    assert df.equals(tarry.simulate(500, "20min", seed=3))
    assert not df.lon.equals(tarry.simulate(500, "20min", seed=4).lon)


def test_spikes_and_gaps():
    df = tarry.simulate(100, "1h", spikes=0.02, gaps=0.01, planar=True)
    assert ((np.hypot(df.x - df.true_x, df.y - df.true_y) >= 300) == df.is_spike).all()
    assert df.is_spike.mean() == pytest.approx(0.02, rel=0.2)
    assert 0.5 < len(df) / 36_000 < 0.9


@pytest.mark.parametrize("options", [{"tracks": 0}, {"every": 0}, {"tracks": 10**9}, {"seed": -1}])
def test_refusals(options):
    with pytest.raises(tarry.TarryError):
        tarry.simulate(**{"tracks": 5, "duration": "1d", **options})
