"""The workers that audio passes through: capture, endpoint (with live), features, recognizer, vote."""
