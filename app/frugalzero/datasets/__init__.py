"""Logged episodes: read from Minari or a run folder, and written for Minari."""
