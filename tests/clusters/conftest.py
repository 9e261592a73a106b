from contextlib import closing

import pytest
from lab import Lab


@pytest.fixture
def lab(tmp_path):
    with closing(Lab(tmp_path)) as lab:
        yield lab
