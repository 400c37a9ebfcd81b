"""From a word to a deed: a profile says when a command counts, and what it does.

`profile` and `checks` read it, `gate` decides what counts, `plan` fills in the slots, `actor` carries the
actions out, and `runner` joins them to a stream of audio. This file imports none of them, so that
`sayagain tell` starts quickly.
"""
