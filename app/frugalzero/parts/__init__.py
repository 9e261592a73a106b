"""What a user may supply from a file of their own."""
