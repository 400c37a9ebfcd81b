"""Stage 3: the frames that the recognizers share."""
