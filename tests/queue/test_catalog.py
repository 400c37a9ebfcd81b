import msgspec
from msgspec.structs import replace

from sayagain.model import MODEL_FORMAT
from sayagain.queue import keys
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import Link
from tests.support.takes import VOCAB, refusal


def test_a_model_that_another_release_published_is_not_run(redis_url, trained_home):
    link, own = Link(redis_url), trained_home.store.manifest(VOCAB)
    for reference, manifest in {"own": own, "older": replace(own, format=MODEL_FORMAT - 1)}.items():
        link("HSET", keys.MANIFESTS, reference, msgspec.json.encode(manifest))
    assert Catalog(link).manifest("own") == own
    error = refusal(Catalog(link).manifest, "older")
    assert (error.code, "another release" in error.message) == ("not_trained", True)
