"""The console in real browsers. It is a package so that its tests can share a browser, and then close it."""
