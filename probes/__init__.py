"""Small tasks with known answers, by which a change to learning is judged. See docs/probes.md."""
