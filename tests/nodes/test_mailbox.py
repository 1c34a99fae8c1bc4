from pointsec_ros.nodes.dds.mailbox import Mailbox


def drained(*messages):
    mailbox = Mailbox()
    for message in messages:
        mailbox.put(message)
    return list(iter(lambda: mailbox.take(0), None)), mailbox.dropped


def test_a_hiccup_loses_nothing():
    assert drained(b"1", b"2") == ([b"1", b"2"], 0)


def test_the_newest_wins_once_the_node_is_behind():
    assert drained(b"1", b"2", b"3") == ([b"3"], 2)
