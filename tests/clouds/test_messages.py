from pointsec_ros.clouds.messages import TYPES, all_types, store_of


def test_the_few_types_that_load_at_once_are_jazzys_own():
    assert TYPES.fielddefs == {name: all_types().fielddefs[name] for name in TYPES.fielddefs}
    assert store_of("sensor_msgs/msg/Imu") is all_types()
    assert store_of("acme/msg/Blob") is None
