"""Find, name, read and check the sequences of a study."""
