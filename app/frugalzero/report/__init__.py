"""Curves and tables for the runs under a folder."""
