import oracle
import pytest

import huodist
from huodist.database.scope import scopes
from huodist.model.question import Question
from huodist.pipeline.findings import prepare
from huodist.runtime.runner import Stop
from huodist.runtime.threads import Threads
from huodist.search.plan import Frame, Task, plan
from huodist.search.task import walk


@pytest.mark.parametrize(
    "damage",
    [
        lambda root: (),
        lambda root: (root._replace(high=10**9),),
        lambda root: (root._replace(low=0),),
        lambda root: (root._replace(end=root.end + 1),),
        lambda root: (root, Frame(10**9, 0.0, 1, 2, 1, 2)),
        lambda root: (root, Frame(root.first, 0.0, *root[2:])),
        lambda root: (root, Frame(root.end - 1, 0.0, 1, 60, 1, 60)),
    ],
)
def test_a_task_that_does_not_fit_the_lists_is_refused(damage):
    [scope] = scopes(huodist.read(oracle.PAPER), "occupancy")
    search = prepare(scope, Question(), None, Threads(1))
    [whole] = plan(search.lists, 1, 10**9)
    with pytest.raises(huodist.RunError, match="doesn't fit this search"):
        walk(search, Task(damage(whole.frames[0]), whole.budget), Stop(1), None)
    assert walk(search, whole, Stop(1), None).found == len(oracle.measures(oracle.PAPER))
