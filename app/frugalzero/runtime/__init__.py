"""What drives the roles: one process, or Ray."""
