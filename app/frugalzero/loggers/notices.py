"""What the core has to tell the user. A runtime shows it on the run's console."""

import logging

notices = logging.getLogger("frugalzero.loggers.notices")
notices.setLevel(logging.INFO)
notices.propagate = False
