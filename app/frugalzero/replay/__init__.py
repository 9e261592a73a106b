"""The prioritised replay and its target table."""
