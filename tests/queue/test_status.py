from sayagain.queue import keys
from sayagain.queue.link import Link
from sayagain.queue.status import read_status, stalled_stages
from sayagain.voters.table import CORE_VOTERS
from sayagain_services.heartbeat import Heartbeat


def test_an_optional_voter_is_missed_only_once_a_model_has_it(redis_url):
    link = Link(redis_url)
    link("SET", keys.GENERATION, "first")
    for stage in ("capture", "endpoint", "features", *CORE_VOTERS, "trainer"):
        Heartbeat(link, stage, 0, "").beat()
    assert stalled_stages(link) == ["vote"]
    vote = Heartbeat(link, "vote", 0, "")
    vote.beat()
    assert read_status(link).ready
    vote.voters = (*CORE_VOTERS, "encoder")
    vote.beat()
    status = read_status(link)
    assert (status.ready, status.stages["encoder"].workers, stalled_stages(link)) == (False, 0, [])
