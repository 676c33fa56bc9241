"""A worker takes several jobs at once, and each is still run once."""

import os
import time

import pytest

from gameable._engines.resolve import target_for_database
from gameable._model.clock import Clock
from gameable._model.project import Config
from gameable._runner import Budget, Job, start_runner
from tests.support.fuzzing import LIBRARY
from tests.support.projects import Project


def note(_opened, file, number, seconds):
    with file.open("a") as notes:
        notes.write(f"{number}\n")
    time.sleep(seconds)
    return number


def die_at(_opened, number, fatal):
    if number == fatal:
        os._exit(3)
    return number


@pytest.fixture
def runner(tmp_path):
    database = Project(tmp_path, None).database(sql=LIBRARY)
    with start_runner(target_for_database(str(database), Config.default(tmp_path), Clock()), 2, None) as started:
        yield started


def test_the_jobs_behind_a_slow_one_are_handed_out_again_and_run_once(runner, tmp_path):
    baseline, file = runner.template.baseline(()), tmp_path / "notes"
    jobs = [Job(baseline, note, (file, number, 0.05 * (number % 9 == 0))) for number in range(40)]
    runner.run_jobs(jobs, Budget())
    assert [job.value for job in jobs] == list(range(40))
    assert sorted(map(int, file.read_text().split())) == list(range(40))


def test_a_job_that_kills_its_worker_costs_none_of_those_that_went_with_it(runner):
    jobs = [Job(runner.template.baseline(()), die_at, (number, 2)) for number in range(40)]
    runner.run_jobs(jobs, Budget())
    assert [number for number, job in enumerate(jobs) if not job.finished] == [2]
    assert jobs[2].log.troubles == ["a worker died with exit code 3"]
