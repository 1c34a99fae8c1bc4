from pointsec_ros.scene.totals import RecordedTotals


def test_totals_add_up_over_fresh_starts():
    totals = RecordedTotals()
    for count, stamp, session in [
        (4, 1, b"a"),
        (6, 2, b"a"),
        (0, 3, b"a"),
        (2, 4, b"a"),
        (3, 5, b"b"),
    ]:
        totals.add({"vehicle": count, "cyclist": 0}, stamp, session)
    assert totals.counts == {"vehicle": 11, "cyclist": 0}
    assert (totals.starts, totals.before) == (3, 7)
