import pytest

import lrexplorer as lrx


def test_a_link_that_is_no_archive_is_called_damaged_and_not_too_large():
    with pytest.raises(lrx.ScheduleError, match="damaged"):
        lrx.explore("?lrx=broken")
