"""Words that have no takes: a speech-to-text model is held to the ways in which the grammar can be written."""
