"""The panel's sections. Each wires its part of the .ui file to the session."""
