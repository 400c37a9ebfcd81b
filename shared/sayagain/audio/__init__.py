"""Stage 1: files, PCM and microphones become mono samples at one rate."""
