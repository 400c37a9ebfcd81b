"""sayagain over Redis: the keys, the messages, and the clients. docs/queue.md describes the format."""
