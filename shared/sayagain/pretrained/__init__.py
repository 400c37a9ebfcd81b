"""Speech models from the Hugging Face hub: fetching them, keeping them small, and running them.

Only `catalog`, `fetch` and `shelf` may be imported by code that runs for every vocabulary. The other
modules load OpenVINO.
"""
