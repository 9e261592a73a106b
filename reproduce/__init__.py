"""The runs behind the manual's results page. `make reproduce` makes those that are missing."""
