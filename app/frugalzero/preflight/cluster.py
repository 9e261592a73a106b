"""Which cluster a run joins, if any, and what GPUs it finds."""

import os
import socket
from collections.abc import Callable
from functools import cache
from typing import Any

from frugalzero.errors import Refused, RunFailed
from frugalzero.host import hardware
from frugalzero.host.hardware import Gpus
from frugalzero.runtime.trial import in_a_process
from frugalzero.settings.resolve import with_defaults

_SECONDS_TO_CONNECT = 10


def with_the_jobs_cluster(values: dict[str, Any]) -> dict[str, Any]:
    """A run that `ray job submit` started belongs on that cluster."""
    submitted = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    if submitted and not (values.get("ray.address") or values.get("ray.single_process")):
        return values | {"ray.address": "auto"}
    return values


def gpus_for(given: dict[str, Any]) -> Callable[[], Gpus]:
    """Refuses a cluster that does not answer. Its GPUs are counted once, when first asked for."""
    values = with_defaults(given)
    address = values["ray.address"]
    if address is None or values["ray.single_process"]:
        return hardware.own_gpus
    if address != "auto":
        _check_answers(address)

    @cache
    def survey() -> Gpus:
        function, seconds = "frugalzero.runtime.cluster:survey", values["watchdog.startup_timeout"]
        try:
            found: Gpus = in_a_process(function, (address,), seconds)
        except RunFailed as error:
            raise Refused(f"The cluster's GPUs cannot be counted: {error}.") from None
        return found

    return survey


def _check_answers(address: str) -> None:
    """Ray itself would try for minutes."""
    host, _, port = address.rpartition(":")
    if "/" in host or not (host and port.isdigit() and int(port) < 65536):
        raise Refused(f"ray.address={address} must be auto or the head's host:port.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    except OSError as error:
        raise Refused(f"ray.address={address} does not answer ({error}). Is Ray running?") from None
