"""Run jobs on sandboxes, on every core and within a budget. It knows nothing of what the jobs do.

with start_runner(target, workers=None, deadline=deadline) as runner:
    baseline = runner.template.baseline(seeds)
    jobs = [Job(baseline, study_table, (name,)) for name in tables]
    runner.run_jobs(jobs, Budget(deadline))
    studied = [job.value for job in jobs if job.finished]
"""

from gameable._runner.budget import GRACE_SECONDS, Budget, Overdue, alarm, within_budget
from gameable._runner.jobs import Job, Log, OpenBaseline
from gameable._runner.scheduler import Plan, Runner, cores, start_runner, until

__all__ = [
    "GRACE_SECONDS",
    "Budget",
    "Job",
    "Log",
    "OpenBaseline",
    "Overdue",
    "Plan",
    "Runner",
    "alarm",
    "cores",
    "start_runner",
    "until",
    "within_budget",
]
