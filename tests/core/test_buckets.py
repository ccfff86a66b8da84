"""The buckets of the hash tables for messages and requests."""

import numpy as np
import pytest

from popassess.core.buckets import bucket_of


@pytest.mark.parametrize("count", [4095, 4096, 39_999])
def test_no_stride_of_tags_or_requests_crowds_a_bucket(count):
    for stride in (1, -1, 1000, count - 1, count, 3 * count, 1 << 20, count << 10, 1 << 41):
        assert np.bincount(bucket_of(np.arange(count) * stride, count), minlength=count).max() < 20
