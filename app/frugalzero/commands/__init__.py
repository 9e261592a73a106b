"""What one job does: train, evaluate, export, check or report."""

from pathlib import Path

from frugalzero.loggers.terminal import say
from frugalzero.settings.given import Given
from frugalzero.settings.resolve import with_defaults


def run_job(given: Given, job_number: int | None) -> float | None:
    """Returns the score. `job_number` is the job's place in a sweep."""
    values = with_defaults(given.values)
    if values["mode"] == "report":
        from frugalzero.report.page import write_report

        say(f"Report: {write_report(Path(values['report.runs']))}")
        return None
    if values["mode"] == "check":
        from frugalzero.commands.check import check_job

        check_job(given)
        return None
    if values["mode"] == "eval":
        from frugalzero.commands.evaluate import evaluation_job

        return evaluation_job(given, job_number)
    if values["mode"] == "export":
        from frugalzero.commands.export import export_job

        return export_job(given, job_number)
    from frugalzero.commands.train import train_job

    score: float | None = train_job(given, job_number)["final_score"]
    return score
