"""Gumbel tree search in waves."""
