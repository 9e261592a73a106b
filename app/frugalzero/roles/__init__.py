"""The parts of a run: plain classes that never wait."""
