"""Sentences: words found in connected speech, and trusted one by one."""
