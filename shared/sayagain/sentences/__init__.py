"""Sentences: words taught from takes, found in connected speech, and trusted one by one."""
