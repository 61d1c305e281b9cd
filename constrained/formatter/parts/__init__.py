"""The parts that a format is built from, and the linker that joins them into one grammar."""
