"""Stage 2: find the speech, and the noise round it."""
