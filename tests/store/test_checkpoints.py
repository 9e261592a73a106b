import resource

import numpy as np
import pytest

from frugalzero.store.checkpoints import read_arrays, write_arrays


def test_arrays_are_as_open_to_others_as_any_new_file(tmp_path):
    write_arrays(tmp_path / "arrays", {"a": np.arange(3)})
    (tmp_path / "plain").touch()
    assert (tmp_path / "arrays").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_write_that_finds_no_room_names_the_file_and_leaves_it_as_it_was(tmp_path):
    path, limits = tmp_path / "arrays", resource.getrlimit(resource.RLIMIT_FSIZE)
    write_arrays(path, {"a": np.arange(3)})
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*arrays'"):
            write_arrays(path, {"a": np.zeros(2_000_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_arrays(path)[0]["a"].tolist() == [0, 1, 2]
    assert list(tmp_path.iterdir()) == [path]
