import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from prepspark.expr.operations import zones

EPOCH = datetime.datetime(1970, 1, 1)
MICROSECOND = datetime.timedelta(microseconds=1)


# Apia skipped a day in 2011, and Casablanca changes its clocks for each Ramadan.
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Pacific/Apia", "Africa/Casablanca"])
def test_offsets_equal_pythons_in_any_century(zone):
    rng, tzinfo = np.random.default_rng(0), ZoneInfo(zone)
    hours = [*range(360_000, 370_000), *range(700_000, 709_000), *rng.integers(-1e6, 5e7, 50)]
    micros = np.array(hours) * 3_600_000_000 - rng.integers(0, 2, len(hours))
    times = [EPOCH + each * MICROSECOND for each in micros.tolist()]
    ahead = [time.replace(tzinfo=datetime.timezone.utc).astimezone(tzinfo) for time in times]
    assert (zones.to_local(micros, zone) - micros).tolist() == [
        time.utcoffset() // MICROSECOND for time in ahead
    ]
    assert (micros - zones.to_utc(micros, zone)).tolist() == [
        tzinfo.utcoffset(time) // MICROSECOND for time in times
    ]
