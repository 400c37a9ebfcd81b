import threading

import pytest
import redis

from sayagain.errors import SayagainError
from sayagain.queue.link import Link
from sayagain_services.home_claim import claimed
from tests.support.takes import refusal


def test_one_folder_by_any_path_holds_a_redis_until_it_lets_go(redis_url, tmp_path):
    link, stopping = Link(redis_url), threading.Event()
    (tmp_path / "alias").symlink_to(tmp_path / "first")
    with claimed(link, tmp_path / "first", stopping), claimed(link, tmp_path / "alias", stopping):
        assert refusal(claimed(link, tmp_path / "second", stopping).__enter__).code == "other_home"
    with claimed(link, tmp_path / "second", stopping):
        assert redis.Redis.from_url(redis_url).ttl("sayagain:home") > 0  # So a killed holder lets go too.
    assert not stopping.is_set()


def test_one_that_lost_its_claim_to_another_stops(redis_url, tmp_path):
    def lose_it():
        with claimed(Link(redis_url), tmp_path / "first", stopping := threading.Event()):
            db.hset("sayagain:home", mapping={"identity": "another", "place": "/srv/second"})
            assert stopping.wait(60)

    db = redis.Redis.from_url(redis_url)
    with pytest.raises(SayagainError, match="already serves the home folder /srv/second"):
        lose_it()
    assert db.hget("sayagain:home", "identity") == b"another"
