import pytest
from support import (
    make_bag,
    rig_records,
)


@pytest.fixture
def bag(tmp_path):
    return make_bag(tmp_path / "bag", rig_records())
