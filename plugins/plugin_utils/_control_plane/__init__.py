"""Change the static pods and units, one master at a time."""
