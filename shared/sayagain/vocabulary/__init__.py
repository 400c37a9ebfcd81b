"""Vocabularies on disk: recordings, which are the source of truth, and the models made from them."""
