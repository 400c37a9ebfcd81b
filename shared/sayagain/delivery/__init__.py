"""Sending a command to an MQTT broker or a URL, for the outlets and for a profile's actions alike."""
