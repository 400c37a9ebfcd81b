import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from sayagain_services.ports import claimed_port

HANDED_OUT = Path("/proc/sys/net/ipv4/ip_local_port_range")


def test_two_copies_that_start_at_once_choose_different_ports():
    with claimed_port() as usual:
        pass
    with claimed_port(usual) as first, claimed_port(usual) as second:
        assert first == usual != second


def test_a_port_in_use_is_passed_over_and_the_one_given_can_be_listened_on():
    with socket.create_server(("127.0.0.1", 0)) as other, claimed_port(other.getsockname()[1]) as port:
        socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.skipif(not HANDED_OUT.exists(), reason="only Linux says which ports it hands out")
def test_no_connection_can_be_given_a_port_before_its_server_has_started():
    lowest = int(HANDED_OUT.read_text().split()[0])
    with ExitStack() as claims:
        ports = {claims.enter_context(claimed_port()) for _ in range(200)}
    assert len(ports) == 200
    assert max(ports) < lowest
