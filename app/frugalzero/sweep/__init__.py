"""Many jobs from one command, under Hydra's sweepers and launchers."""
