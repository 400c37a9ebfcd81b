"""How well a user's own vocabulary will do: held-out takes, in noise."""
