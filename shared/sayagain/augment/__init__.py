"""Other voices, rooms, channels and noises, made from the takes alone."""
