"""Turns a function of tensors into machine code, by way of a trace and torch's Inductor.

The function stays the one definition. It is traced anew in every process, and a build is found by
its trace, so no edit of the source can be missed.
"""
