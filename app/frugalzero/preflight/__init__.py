"""All that is decided, or refused, before a command starts its work."""
