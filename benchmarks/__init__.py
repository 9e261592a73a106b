"""Speed and memory measurements; see docs/performance.md."""
