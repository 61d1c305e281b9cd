"""A job that never ends, or that crashes, costs its own answer and no other."""

import asyncio
import os
import time

import psutil
import pytest

from constrained.authoring.worker import JobFailed, Worker


def with_worker(test):
    async def run():
        worker = Worker()
        try:
            await test(worker, await worker.call(os.getpid))
        finally:
            worker.close()

    return lambda: asyncio.run(run())


@with_worker
async def test_a_job_that_is_too_slow_or_crashes_is_an_error(worker, first):
    with pytest.raises(JobFailed, match=r"over 0\.1 seconds"):
        await worker.call(time.sleep, 1000, seconds=0.1)
    assert not psutil.pid_exists(first)
    with pytest.raises(JobFailed, match="crashed"):
        await worker.call(os._exit, 1)
    assert await worker.call(print, "this must not reach the pipe") is None
    assert await worker.call(max, 1, 2) == 2


@with_worker
async def test_an_abandoned_job_is_killed_only_if_it_goes_on(worker, first):
    for seconds, is_kept in [(0.1, True), (1000, False)]:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(worker.call(time.sleep, seconds, seconds=1000), 0.01)
        assert (await worker.call(os.getpid) == first) == is_kept


@with_worker
async def test_closing_ends_the_jobs_that_wait_too(worker, first):
    jobs = asyncio.gather(*(worker.call(time.sleep, 1000) for _ in range(2)), return_exceptions=True)
    await asyncio.sleep(0)
    worker.close()
    running, waiting = await jobs
    assert isinstance(running, JobFailed) and "stopping" in str(waiting)


@with_worker
async def test_a_later_stream_ends_an_earlier_one(worker, first):
    earlier = worker.stream(iter, "abc")
    assert await anext(earlier) == "a"
    assert [item async for item in worker.stream(iter, "xyz")] == ["x", "y", "z"]
    with pytest.raises(JobFailed, match="a later run"):
        await anext(earlier)
