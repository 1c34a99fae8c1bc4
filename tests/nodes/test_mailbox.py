from pointsec_ros.nodes.dds.mailbox import Backlog, Mailbox


def drained(*messages):
    mailbox = Mailbox()
    for message in messages:
        mailbox.put(message)
    return list(iter(lambda: mailbox.take(0), None)), mailbox.dropped


def test_a_hiccup_loses_nothing():
    assert drained(b"1", b"2") == ([b"1", b"2"], 0)


def test_the_newest_wins_once_the_node_is_behind():
    assert drained(b"1", b"2", b"3") == ([b"3"], 2)


def test_a_backlog_keeps_every_message_that_it_has_room_for():
    backlog = Backlog(room=25_000)
    for message in "abc":
        backlog.put(message, 10_000)
    assert (backlog.take(0), backlog.dropped) == ("a", 1)
    backlog.put("d", 10_000)
    assert [backlog.take(0) for _ in range(3)] == ["b", "d", None]
