import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pointsec_ros.clouds.boxes import boxes_of
from pointsec_ros.offline.simulator.solids import yaw_matrix


@given(st.floats(-1.5, 1.5))
def test_a_box_fits_a_turned_car_in_map_coordinates(yaw):
    corners = np.mgrid[-2:3:4, -1:2:2, 0:2].reshape(3, -1).T @ yaw_matrix(yaw).T.astype(float)
    (box,) = boxes_of(["other", "vehicle"], [corners, corners + 5e6])
    assert box.centre == pytest.approx((5e6, 5e6, 5e6 + 0.5), abs=0.01)
    assert box.size == pytest.approx((4, 2, 1), abs=0.11)
    assert abs(np.sin(box.yaw - yaw)) < 0.03
