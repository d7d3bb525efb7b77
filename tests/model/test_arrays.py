import numpy as np
import pytest

import huodist
from huodist.model.arrays import short_offsets


def test_offsets_past_32_bits_are_refused():
    assert short_offsets(np.array([2**31, 2**32 - 1])).tolist() == [0, 2**31 - 1]
    with pytest.raises(huodist.RunError, match="at most 2,147,483,647"):
        short_offsets(np.array([0, 2**31]))
