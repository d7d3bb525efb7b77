"""Running the tasks of a search until none is left."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import TypeVar

from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner, Stop
from huodist.runtime.threads import Threads
from huodist.search.lists import IndexedLists
from huodist.search.plan import ANY_SLACK, WORK_PER_SECOND, Rank, SearchTask, followers, plan
from huodist.search.task import Search, WalkOutcome, too_many, walk

Output = TypeVar("Output")

_TASKS_PER_CORE = 4  # at the start of a search
_FEW_TASKS = 32  # past these, planning more than one for each core only delays the start
_MOST_SPLITS = 6
_SHARING_CORES = 4  # on fewer cores, building a task's levels again costs less than keeping them
# A budget is at most this part of each core's work so far, which bounds the idle time at the end.
_GROWTH = 24
_LONGEST = 1.0  # seconds in a task, which bounds what it holds and what a lost worker costs
_REPORT_EVERY = 0.2  # seconds; guessing the progress would be half of the driver's time for each task


def count_patterns(search: Search, runner: Runner) -> int:
    return explore(search, runner, _count, lambda rows: None)


def explore(
    search: Search,
    runner: Runner,
    function: Callable[[Search, SearchTask, Stop], tuple[WalkOutcome, Output]],
    keep: Callable[[Output], Rank | None],
) -> int:
    """Run `function` on every task, give its output to `keep`, and return the number of patterns found.

    In a search for the top K, `keep` returns the K-th best so far, and later tasks start from it.
    """
    found, last = 0, None

    def tally(value: tuple[WalkOutcome, Output]) -> tuple[int, Rank | None]:
        nonlocal found, last
        found += value[0].found
        limited = search.kept or not (search.top or search.question.condensed)
        if limited and search.limit is not None and found > search.limit:
            raise too_many(search.limit)
        return found, (last := keep(value[1]))

    for wave in search.waves:
        _explore_wave(search.within(wave), wave.progress, last, runner, function, tally)
    return found


def _explore_wave(
    search: Search,
    progress: tuple[float, float],
    last: Rank | None,
    runner: Runner,
    function: Callable[[Search, SearchTask, Stop], tuple[WalkOutcome, Output]],
    tally: Callable[[tuple[WalkOutcome, Output]], tuple[int, Rank | None]],
) -> None:
    starter = runner.local if search.minor else runner
    cores = starter.cores
    whole_lists = all(isinstance(shard, IndexedLists) for shard in search.shards)
    sharing = search.techniques.shared_levels and whole_lists and runner.cores >= _SHARING_CORES and not runner.client
    search = replace(search, sharing=sharing)
    # A search for the top starts as one task, or as one shard for each core, so that the others know what to beat.
    planned = 1 if cores == 1 or search.top or search.minor else min(_TASKS_PER_CORE * cores, max(cores, _FEW_TASKS))
    tasks = plan(search.shards, planned, _shortest_task(starter, cores))
    tasks = [replace(task, slack=ANY_SLACK if cores == 1 else 0, last=last) for task in tasks]
    watcher, whole = current_watcher(), sum(task.part for task in tasks) or 1
    tasks, later = (tasks[:cores], tasks[cores:]) if search.top else (tasks, [])
    work, reported = 0, 0.0
    unfinished = {id(task): task for task in tasks}

    def collect(task: SearchTask, value: tuple[WalkOutcome, Output]) -> list[SearchTask]:
        nonlocal work, reported
        (found, last), walked, more = tally(value), value[0], []
        work += walked.work
        if walked.left:
            pace = _pace(runner, len(unfinished) + len(later), work, search.shards[task.shard].least_budget)
            more = followers(task, walked.left, *pace, last, walked.stack)
        if later and not more:
            more = [replace(later.pop(0), last=last)]
        del unfinished[id(task)]
        unfinished.update({id(follower): follower for follower in more})
        if (now := monotonic()) > reported + _REPORT_EVERY:
            reported, left = now, sum(each.part for each in (*unfinished.values(), *later)) / whole
            done = progress[1] - left * (progress[1] - progress[0])
            watcher.advance("search", done, f"{found:,} patterns" if found < 10**30 else "")
        return more

    if search.minor:
        opening, tasks = tasks, []

        def hold_back(task: SearchTask, value: tuple[WalkOutcome, Output]) -> list[SearchTask]:
            tasks.extend(collect(task, value))
            return []

        Threads(1).unfold("search", function, search, opening, hold_back)
    if tasks:
        runner.unfold("search", function, search, tasks, collect)


def _pace(runner: Runner, unfinished: int, work: int, least: int) -> tuple[int, int, int]:
    """The budget and the slack of a task's followers, and how often its rest is split.

    Every task costs time, so work is split only while cores could run out of it. Once they have,
    that time is free, and tasks are cut short and small.
    """
    cores = runner.cores
    shortest = _shortest_task(runner, cores)
    fair = work // (cores * _GROWTH)
    budget = max(int(min(max(shortest, fair), _LONGEST * WORK_PER_SECOND)), least)
    if cores == 1:
        return budget, ANY_SLACK, 0
    if unfinished < cores:  # with few tasks running, the driver has time to split each more often
        budget = max(shortest * unfinished // cores, budget // 4, least)
        return budget, 0, min(cores - unfinished + 1, 3 if runner.client else _MOST_SPLITS)
    return budget, fair, int(unfinished <= cores + 1 + cores // 4 and not least)


def _shortest_task(runner: Runner, cores: int) -> int:
    """The least budget of a task: well above the cost of starting it, and small enough to spread the work soon."""
    seconds = 0.25 if cores == 1 else 0.05 if runner.client else max(0.003, cores / 8000)
    return int(seconds * WORK_PER_SECOND)


def _count(search: Search, task: SearchTask, stop: Stop) -> tuple[WalkOutcome, None]:
    return walk(search, task, stop, None), None
