"""Words that have no takes: a speech-to-text model is held to the ways that the grammar can be written."""
