"""All that a run writes or shows."""
