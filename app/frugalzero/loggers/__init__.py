"""Where a run reports to: the terminal, W&B, TensorBoard and videos."""
